CREATE FUNCTION scd2_engine.base_type(type regtype) RETURNS regtype
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN t.typtype = 'd' THEN scd2_engine.base_type(t.typbasetype) ELSE type END
    FROM pg_type t WHERE t.oid = type
$$;

COMMENT ON FUNCTION scd2_engine.base_type IS 'internal: the type below any domains';
