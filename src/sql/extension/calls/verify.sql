CREATE FUNCTION scd2.verify(
    target regclass,
    against_source boolean DEFAULT false
) RETURNS TABLE (problem text, key jsonb, valid_from timestamptz, detail text)
LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'scd2_verify';

COMMENT ON FUNCTION scd2.verify IS 'lists what is wrong with a history';
