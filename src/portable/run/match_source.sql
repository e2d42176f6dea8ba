-- Opens the source of an open target, and matches their columns.
CREATE FUNCTION scd2_engine.match_source(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    job := scd2_engine.open_source(job, true);
    PERFORM scd2_engine.refuse_citus(job);
    job.clock := clock_timestamp() AT TIME ZONE 'UTC';
    job := scd2_engine.map_columns(job);
    PERFORM scd2_engine.require_visible() WHERE current_setting('transaction_isolation') NOT LIKE 'read %';
    job.begin_at := greatest(job.expired, (scd2_engine.bucket(
        scd2_engine.bound_on_clock(job, job.options ->> 'begin_at', 'begin_at'), job.time_type, job.grain)).starts);
    job.vars := job.vars || '{"key_filter": "true", "source_filter": "true", "skips_duplicates": false}';
END $$;
