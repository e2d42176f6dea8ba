CREATE FUNCTION scd2_engine.amend(
    target regclass,
    options jsonb DEFAULT NULL,
    columns text[] DEFAULT NULL,
    expired_before timestamptz DEFAULT NULL,
    expired_rows jsonb DEFAULT NULL,
    ranks jsonb DEFAULT NULL
) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_amend';

COMMENT ON FUNCTION scd2_engine.amend IS 'internal: stores what scd2.rename_column, scd2.erase and scd2.expire change';
