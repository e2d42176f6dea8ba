CREATE FUNCTION scd2_engine.find_source(name text) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
DECLARE
    relation regclass := to_regclass((SELECT string_agg(quote_ident(p), '.') FROM unnest(scd2_engine.parse_relation('source', name)) p));
BEGIN
    IF relation IS NULL THEN
        PERFORM scd2_engine.fail('undefined_table', format('source %s does not exist', name),
            'Sources are kept by name. Create it, or call scd2.define with the right one.');
    ELSIF (SELECT relkind NOT IN ('r', 'p', 'v', 'm', 'f') FROM pg_class WHERE oid = relation) THEN
        PERFORM scd2_engine.fail('wrong_object_type', format('source %s cannot be read', name),
            'Give a table, view, materialized view or foreign table.');
    END IF;
    RETURN relation;
END $$;
