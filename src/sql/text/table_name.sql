CREATE FUNCTION scd2_engine.table_name(relation regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.relname::text COLLATE "default" FROM pg_class c WHERE c.oid = relation
$$;

COMMENT ON FUNCTION scd2_engine.table_name IS 'internal: a relation''s name, without schema or quotes';
