CREATE FUNCTION scd2.batches(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    batch interval DEFAULT '1 month',
    only_missing boolean DEFAULT false
) RETURNS TABLE (range_start timestamptz, range_end timestamptz)
LANGUAGE sql STABLE ROWS 12 AS $$
    SELECT scd2_engine.to_utc(lower(b), (job).time_type) AT TIME ZONE 'UTC',
           scd2_engine.to_utc(upper(b), (job).time_type) AT TIME ZONE 'UTC'
    FROM scd2_engine.plan_batches(target, range_start, range_end, batch, NULL, only_missing, false) p,
         scd2_engine.set_zone((p.job).options ->> 'time_zone'), unnest(p.batches) b
$$;

COMMENT ON FUNCTION scd2.batches IS 'the batches that scd2.backfill would merge';
