CREATE FUNCTION scd2_engine.record_failure(target regclass) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_record_failure';

COMMENT ON FUNCTION scd2_engine.record_failure IS 'internal: notes in scd2.runs that a merge failed';
