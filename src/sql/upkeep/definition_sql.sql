-- The statements that give a definition again. The settings are always given, since the text may be run in any
-- session.
CREATE FUNCTION scd2.definition_sql(target regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := (SELECT t.options FROM scd2.targets t JOIN pg_class c ON c.oid = t.target
                      WHERE t.target = definition_sql.target);
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'target is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of a history table.';
    ELSIF options IS NULL THEN
        PERFORM scd2_engine.require_may_see(target);
        RAISE EXCEPTION '"%" has no definition', scd2_engine.table_name(target)
            USING ERRCODE = 'undefined_object',
                  HINT = 'Call scd2.define first. scd2.definitions lists the targets that have one.';
    END IF;
    -- Giving one of these says more than its value, so they are printed only if they were given.
    options := options - ARRAY(SELECT name FROM unnest('{lookback,grain,max_delete_fraction}'::text[]) name
                               WHERE scd2_engine.origin_of(options, name) <> 'given');
    RETURN format(E'SET search_path = %s;\nSET DateStyle = %L;\nSET IntervalStyle = %L;\n%s;',
                  (SELECT string_agg(quote_ident(scd2_engine.read_name(s)), ', ')
                   FROM unnest(scd2_engine.list_items(options ->> 'search_path')) s),
                  coalesce(options ->> 'date_order', 'YMD'), coalesce(options ->> 'interval_style', 'postgres'),
                  scd2_engine.define_call(target, options));
END $$;

COMMENT ON FUNCTION scd2.definition_sql IS 'the statements that give a target''s definition again';
