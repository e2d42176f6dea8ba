CREATE FUNCTION scd2.batches(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    batch interval DEFAULT '1 month',
    only_missing boolean DEFAULT false
) RETURNS TABLE (range_start timestamptz, range_end timestamptz)
LANGUAGE c STABLE ROWS 12 AS 'MODULE_PATHNAME', 'scd2_batches';

COMMENT ON FUNCTION scd2.batches IS 'the batches that scd2.backfill would merge';
