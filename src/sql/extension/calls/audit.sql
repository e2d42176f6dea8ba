CREATE FUNCTION scd2.audit(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false,
    checks text[] DEFAULT NULL
) RETURNS scd2.runs
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_audit';

COMMENT ON FUNCTION scd2.audit
IS 'merges and checks the result; on a failure, takes the merge back and keeps the evidence';
