-- scd2.define has one argument for each entry in the table of options. It hands them on as text, with the settings of
-- the caller's session. Having no settings of its own, it is inlined, and adds nothing to an error.
DO $do$
DECLARE
    parameters text;
    names      text;
    texts      text;
    routine    text;
    is_whole   boolean;
BEGIN
    SELECT string_agg(format('%I %s DEFAULT %s', o.name, o.type,
                             CASE o.kind WHEN 'argument' THEN o.default_value ELSE 'NULL' END),
                      ', ' ORDER BY o.ordinality),
           string_agg(quote_literal(o.name), ', ' ORDER BY o.ordinality) FILTER (WHERE o.kind = 'option'),
           string_agg(format('scd2_engine.as_text(%I)', o.name), ', ' ORDER BY o.ordinality)
               FILTER (WHERE o.kind = 'option')
    INTO parameters, names, texts
    FROM scd2_engine.options() WITH ORDINALITY o WHERE o.kind <> 'setting';

    -- scd2_engine.redefine is for callers that mean what they leave out: scd2.set_option and the dbt package.
    FOR routine, is_whole IN VALUES ('scd2.define', false), ('scd2_engine.redefine', true) LOOP
        EXECUTE format(
            'CREATE FUNCTION %s(target text, %s) RETURNS regclass LANGUAGE sql AS %L', routine, parameters,
            format('SELECT scd2_engine.define(target, pg_catalog.jsonb_object(ARRAY[%s, ''is_whole''], ARRAY[%s, %L]),
                                              force, scd2_engine.session_settings())', names, texts, is_whole));
    END LOOP;
END $do$;

COMMENT ON FUNCTION scd2.define IS 'creates or adopts a history table, and stores its definition';
