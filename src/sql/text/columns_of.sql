CREATE FUNCTION scd2_engine.columns_of(relation regclass) RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT a.attname::text FROM pg_attribute a
                 WHERE a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)
$$;

COMMENT ON FUNCTION scd2_engine.columns_of IS 'internal: the names of a relation''s columns';
