-- Opens target and source, and matches their columns.
CREATE FUNCTION scd2_engine.begin_run(target regclass, writes boolean, OUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    job := scd2_engine.open_source(scd2_engine.open_target(target, writes), true);
    PERFORM scd2_engine.refuse_citus(job);
    job.clock := clock_timestamp() AT TIME ZONE 'UTC';
    job := scd2_engine.map_columns(job);
    job.is_empty := scd2_engine.is_empty(job);
    PERFORM scd2_engine.require_visible();
    job.begin_at := greatest(job.expired, (scd2_engine.bucket(scd2_engine.bound_on_clock(job, job.options ->> 'begin_at', 'begin_at'), job.time_type, job.grain)).starts);
    IF job.is_empty AND job.state ->> 'has_rows' = '1' THEN
        job.state := job.state - '{marks,covered,ahead,caught_up,as_of,horizon,first_dumps}'::text[] || '{"has_rows": 0}';
    END IF;
    job.horizon := scd2_engine.instant_of(job.state -> 'horizon');
    job.vars := job.vars || '{"key_filter": "true", "source_filter": "true", "skips_duplicates": false}';
END $$;
