CREATE FUNCTION scd2_engine.define(target text, given jsonb, force boolean, session jsonb) RETURNS regclass
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_define';

COMMENT ON FUNCTION scd2_engine.define IS 'internal: scd2.define, given its options as text';
