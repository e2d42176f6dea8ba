CREATE FUNCTION scd2_engine.chain_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scd2_chain_support';

COMMENT ON FUNCTION scd2_engine.chain_support IS 'internal: estimates the rows of scd2.chain';
