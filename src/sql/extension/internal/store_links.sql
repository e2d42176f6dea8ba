CREATE FUNCTION scd2_engine.store_links(target regclass, links jsonb) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scd2_store_links';

COMMENT ON FUNCTION scd2_engine.store_links IS 'internal: replaces the links of a target';
