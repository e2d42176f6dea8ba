CREATE FUNCTION scd2.record_failure(target regclass) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_record_failure';

COMMENT ON FUNCTION scd2.record_failure IS 'internal: notes in scd2.runs that a merge failed';
