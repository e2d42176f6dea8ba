CREATE FUNCTION scd2.diff(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL
) RETURNS TABLE (action text, version anyelement, stored anyelement)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scd2_diff';

COMMENT ON FUNCTION scd2.diff IS 'what scd2.merge would write';
