-- Always with its schema, since a table may be named like a built-in type.
CREATE FUNCTION scd2_engine.qualified_name(relation regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname) FROM pg_class c WHERE c.oid = relation
$$;

COMMENT ON FUNCTION scd2_engine.qualified_name IS 'internal: the qualified name of a relation, and so of its row type';
