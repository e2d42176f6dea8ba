CREATE PROCEDURE scd2.backfill(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    batch interval DEFAULT '1 month',
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    only_missing boolean DEFAULT false,
    force boolean DEFAULT false
)
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_backfill';

COMMENT ON PROCEDURE scd2.backfill IS 'merges a range in batches, and commits each';
