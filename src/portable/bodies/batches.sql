LANGUAGE sql
@include src/portable/install/settings.sql
AS $$
    SELECT scd2_engine.to_utc(lower(b), (job).time_type) AT TIME ZONE 'UTC', scd2_engine.to_utc(upper(b), (job).time_type) AT TIME ZONE 'UTC'
    FROM scd2_engine.plan_batches(target, range_start, range_end, batch, NULL, only_missing, false) p,
         scd2_engine.set_zone((p.job).options ->> 'time_zone'), unnest(p.batches) b
$$;
