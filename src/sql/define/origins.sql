-- An option is given, inferred or at its default. The stored options list the names of the first two kinds, as the text
-- of an array, in their members "given" and "inferred".
CREATE FUNCTION scd2_engine.origin_of(options jsonb, name text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN name = ANY ((options ->> 'given')::text[]) THEN 'given'
                WHEN name = ANY ((options ->> 'inferred')::text[]) THEN 'inferred'
                ELSE 'default' END
$$;

-- The options of a definition that have one origin.
CREATE FUNCTION scd2_engine.options_of_origin(options jsonb, origin text) RETURNS jsonb
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(jsonb_object_agg(o.key, o.value), '{}') FROM jsonb_each(options) o
    WHERE scd2_engine.origin_of(options, o.key) = origin
$$;

-- Reads the options that a release before 0.3.0 stored, which do not say what was given. A value that equals the
-- default of that time counts as a default, and stays. Only a lookback of one day goes, so that catch-ups become exact.
-- Their "*" goes on covering loaders' columns.
CREATE FUNCTION scd2_engine.with_origins(options jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    strategy text := options ->> 'strategy';
    earlier  jsonb;
BEGIN
    IF options = '{}' OR options ? 'given' THEN
        RETURN options;
    END IF;
    earlier := jsonb_build_object(
        'strategy', CASE options ->> 'layout' WHEN 'plain' THEN 'log' END,
        'grain', CASE strategy WHEN 'dumps' THEN 'day' ELSE 'none' END,
        'check_cols', CASE WHEN strategy IN ('dumps', 'check', 'periods')
                                OR options ?| '{ignore_cols,overwrite_cols,update_cols}' THEN '*' END,
        'hard_deletes', CASE WHEN strategy IN ('timestamp', 'check') THEN 'ignore' ELSE 'invalidate' END,
        'max_delete_fraction', CASE strategy WHEN 'dumps' THEN '0.5' END,
        'column_names', scd2_engine.complete_roles(options - 'column_names')::text,
        'time_zone', 'UTC', 'on_tie', 'error', 'lookback', '1 day', 'layout', 'plain',
        -- The dbt package, whose sources are queries, passed on dbt's default.
        'on_schema_change', CASE WHEN options ? 'source_query' AND options ->> 'on_schema_change' = 'ignore'
                                 THEN 'ignore' ELSE 'append_new_columns' END,
        'keep_undo', '0');
    IF options ->> 'lookback' = '1 day' AND NOT options ? 'loaded_at' THEN
        options := options - 'lookback';
    END IF;
    RETURN options || jsonb_build_object('tracks_loaders', 'true', 'given', ARRAY(
        SELECT o.name FROM scd2_engine.options() o
        WHERE o.kind = 'option' AND options ? o.name AND options -> o.name IS DISTINCT FROM earlier -> o.name)::text);
END $$;
