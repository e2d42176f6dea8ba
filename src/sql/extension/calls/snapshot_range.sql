CREATE FUNCTION scd2.snapshot_range(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL
) RETURNS SETOF anyelement
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scd2_snapshot_range';

COMMENT ON FUNCTION scd2.snapshot_range IS 'the versions of a range, as they stand after merging it';
