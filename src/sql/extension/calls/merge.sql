CREATE PROCEDURE scd2.merge(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false
)
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_merge';

COMMENT ON PROCEDURE scd2.merge IS 'merges a range of the source, or whatever is new, into the target';
