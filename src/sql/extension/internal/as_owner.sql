CREATE FUNCTION scd2_engine.as_owner(target regclass, statement text) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_as_owner';

COMMENT ON FUNCTION scd2_engine.as_owner IS 'internal: takes a target''s turn, and runs a statement as a run would';
