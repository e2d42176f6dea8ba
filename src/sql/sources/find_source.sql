-- The relation that a name means under a search path, or NULL.
CREATE FUNCTION scd2_engine.find_relation(parts text[], path text) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text := (SELECT string_agg(quote_ident(part), '.') FROM unnest(parts) part);
BEGIN
    PERFORM set_config('search_path', path, true);
    RETURN pg_catalog.to_regclass(name);
END $$;

-- The relation that an item of the option "source" names.
CREATE FUNCTION scd2_engine.find_source(name text, path text DEFAULT '') RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation regclass := scd2_engine.find_relation(scd2_engine.parse_relation('source', name), path);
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
