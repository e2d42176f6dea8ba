-- Why an option has its value.
CREATE FUNCTION scd2_engine.option_reason(options jsonb, name text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT origin || coalesce(CASE WHEN origin = 'inferred' THEN CASE name
        WHEN 'key' THEN ' from the primary key of the source'
        WHEN 'time_zone' THEN ' from the session'
        WHEN 'prune' THEN ', since the source is made of histories'
        WHEN 'strategy' THEN CASE options ->> name WHEN 'check' THEN ', since no updated_at was given'
                                                   WHEN 'log' THEN ' from updated_at'
                                                   ELSE ' from valid_until' END END END, '')
    FROM scd2_engine.origin_of(options, name) origin
$$;

-- What a column of the source is to a definition. "tracked" is as scd2.stored_form gives it.
CREATE FUNCTION scd2_engine.column_use(options jsonb, tracked text[], name text, OUT value text, OUT reason text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT rule.value, rule.reason FROM (
        SELECT place, value, format('%s lists it', option)
        FROM (VALUES (1, 'key', 'key'), (2, 'overwritten', 'overwrite_cols'), (2, 'updated', 'update_cols'),
                     (2, 'untracked', 'ignore_cols'), (3, 'tracked', 'check_cols')) lists (place, value, option)
        WHERE scd2_engine.list_has(options, option, name)
        UNION ALL
        SELECT 4, 'tracked', CASE WHEN options ? 'check_cols' THEN '"*" in check_cols covers it'
                                  ELSE 'without check_cols, each new row of a key starts a version' END
        WHERE name = ANY (tracked)
        UNION ALL
        SELECT 4 + place, CASE WHEN place <= 4 THEN 'time' ELSE 'untracked' END, format('%s uses it', option)
        FROM unnest('{updated_at,valid_until,loaded_at,first_valid_from,deleted_when,order_by,sequence_by,
                      truncated_when}'::text[])
             WITH ORDINALITY used (option, place)
        WHERE scd2_engine.has_word(options ->> option, name)
        UNION ALL
        SELECT 0, 'untracked', format('context stores the setting %s in it', c.setting)
        FROM scd2_engine.context_of(options) c WHERE c.name = column_use.name
        UNION ALL
        SELECT 20, 'untracked', CASE
            WHEN name = scd2_engine.roles_of(options) ->> 'source' THEN 'it names the source of a row'
            WHEN options ? 'check_cols' AND NOT scd2_engine.list_has(options, 'check_cols', NULL)
                THEN 'check_cols does not list it'
            ELSE '"*" leaves out the columns of loaders' END
    ) rule (place, value, reason) ORDER BY rule.place LIMIT 1
$$;

CREATE FUNCTION scd2.explain(target regclass) RETURNS TABLE (kind text, name text, value text, reason text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := scd2_engine.options_of(target);
    state   jsonb := (SELECT t.state FROM scd2.targets t WHERE t.target = explain.target);
    tracked text[] := (scd2.stored_form(target)).tracked;
    columns text[] := ARRAY(SELECT jsonb_array_elements_text(state -> 'columns'));
BEGIN
    RETURN QUERY
    SELECT 'option', o.name, options ->> o.name, scd2_engine.option_reason(options, o.name)
    FROM scd2_engine.options() WITH ORDINALITY o
    WHERE o.kind = 'option' AND (options ->> 'strategy' = ANY (o.strategies)) IS NOT FALSE ORDER BY o.ordinality;

    columns := columns || ARRAY(SELECT c.name FROM scd2_engine.context_of(options) c);
    -- A column that is only a row's start or end is not stored a second time.
    columns := columns || ARRAY(
        SELECT scd2_engine.read_name(bound)
        FROM unnest(ARRAY[options ->> 'updated_at', options ->> 'valid_until']) bound
        WHERE bound = quote_ident(scd2_engine.read_name(bound)) AND scd2_engine.read_name(bound) <> ALL (columns));
    RETURN QUERY
    SELECT 'column', c.name, u.value, u.reason
    FROM unnest(columns) WITH ORDINALITY c (name, place), scd2_engine.column_use(options, tracked, c.name) u
    ORDER BY c.place;

    RETURN QUERY
    SELECT 'settled', s.key, item #>> '{}', 'accepted once, and not refused again'
    FROM jsonb_each(state -> 'settled') s, jsonb_path_query(s.value, 'lax $[*]') item ORDER BY 2, 3;
END $$;

COMMENT ON FUNCTION scd2.explain IS 'what a target''s definition does, and why';
