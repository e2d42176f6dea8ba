CREATE FUNCTION scd2_engine.query_tree(query text, path text, owner regrole) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scd2_query_tree';

COMMENT ON FUNCTION scd2_engine.query_tree IS 'internal: the parse tree of a query, in the form of a view''s rule';
