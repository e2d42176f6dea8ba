CREATE FUNCTION scd2_engine.query_objects(query text, path text, owner regrole) RETURNS TABLE (class oid, object oid)
LANGUAGE plpgsql STRICT ROWS 3 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stored regclass := scd2_engine.query_view(query, path, owner);
BEGIN
    RETURN QUERY SELECT u.class, u.object FROM scd2_engine.objects_used('pg_class'::regclass, stored) u;
    EXECUTE 'DROP VIEW pg_temp.scd2_query';
END $$;

COMMENT ON FUNCTION scd2_engine.query_objects IS 'internal: the relations, functions and types that a query names';
