-- The statements that give a definition again. The settings are always given, since the text may be run in any
-- session.
CREATE FUNCTION scd2.definition_sql(target regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := scd2_engine.with_loaders_named(target, scd2_engine.options_of(target));
BEGIN
    options := scd2_engine.with_choices_named(target, options);
    RETURN format(E'SET search_path = %s;\nSET DateStyle = %L;\nSET IntervalStyle = %L;\n%s;',
                  (SELECT string_agg(quote_ident(scd2_engine.read_name(s)), ', ')
                   FROM unnest(scd2_engine.list_items(options ->> 'search_path')) s),
                  coalesce(options ->> 'date_order', 'YMD'), coalesce(options ->> 'interval_style', 'postgres'),
                  scd2_engine.define_call('scd2.define', target, options));
END $$;

COMMENT ON FUNCTION scd2.definition_sql IS 'the statements that give a target''s definition again';
