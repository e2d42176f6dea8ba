CREATE FUNCTION scd2.forget(target regclass) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_forget';

COMMENT ON FUNCTION scd2.forget IS 'drops a definition, and leaves the table';
