-- Opens a target for a backfill, and gives what scd2_engine.find_batches finds.
CREATE FUNCTION scd2_engine.plan_batches(target regclass, range_start text, range_end text, batch interval,
                                         key_filter text, only_missing boolean, writes boolean,
                                         OUT batches tsrange[], OUT marks jsonb, OUT job scd2_engine.job)
LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    job := scd2_engine.begin_run(target, writes);
    SELECT * INTO batches, marks
    FROM scd2_engine.find_batches(job, range_start, range_end, batch, key_filter, only_missing);
END $$;
