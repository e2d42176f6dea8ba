CREATE FUNCTION scd2_engine.query_objects(query text, path text, owner regrole) RETURNS TABLE (class oid, object oid)
LANGUAGE c STRICT ROWS 3 AS 'MODULE_PATHNAME', 'scd2_query_objects';

COMMENT ON FUNCTION scd2_engine.query_objects IS 'internal: the relations, functions and types that a query names';
