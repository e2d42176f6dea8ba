-- A run on a target that captures its source. It begins on the table, which locks that, and then the log that
-- src/sql/capture/ makes of the queue takes its place.

-- Refuses the arguments that do not apply.
CREATE FUNCTION scd2_engine.vet_drain(job scd2_engine.job, as_of text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF as_of IS NOT NULL THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'as_of does not apply to strategy "capture"',
                                 'Its events have the times at which they were captured.');
    END IF;
    PERFORM scd2_engine.refuse_replay(job, 'prune') WHERE (job.plan).prune AND (job.plan).prune_is_given;
    IF (job.plan).is_filtered THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'key_filter does not apply to strategy "capture"',
                                 'A run merges all that waits in the queue.');
    END IF;
END $$;

-- Makes a job one on a drain's log. No guard applies to what really happened. job.defined keeps the stored options.
CREATE FUNCTION scd2_engine.with_log(INOUT job scd2_engine.job, drain scd2_engine.drain) LANGUAGE plpgsql AS $$
BEGIN
    job.defined := job.options;
    job := scd2_engine.with_options(job, drain.options || '{"strategy": "log"}');
    job := scd2_engine.open_source(job, is_stored => true);
    job.source.stored_names := drain.columns;
    job.source.context := drain.context;
    job := scd2_engine.map_columns(job);
    job := scd2_engine.plan_run(job, force => true, batch => scd2_engine.whole_buckets(
        drain.earliest, 'infinity', job.time_type, job.grain));
    job.merged_until := '-infinity';
END $$;

-- Plans a preview, whose queries all have one snapshot.
CREATE FUNCTION scd2_engine.preview_drain(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    verifies boolean := (job.plan).full_refresh;
    drain    scd2_engine.drain := scd2_engine.drain_in_place(job.target, verifies OR job.was_emptied, verifies, false);
BEGIN
    IF drain.options IS NULL THEN
        job.plan.ranges := '{}';
        job.plan.as_of := job.clock;
    ELSE
        job := scd2_engine.with_log(job, drain);
    END IF;
END $$;

-- Plans a run that writes. Each statement has its own snapshot, so one takes the entries and the table's rows, and the
-- others read those. If there is nothing to merge, the ranges are empty.
CREATE FUNCTION scd2_engine.take_drain(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    capture scd2_engine.capture := scd2_engine.stored_capture(job.target);
    drain   scd2_engine.drain := scd2_engine.plan_drain(capture, (job.plan).full_refresh OR job.was_emptied);
BEGIN
    job.state := scd2_engine.with_instant(job.state || jsonb_build_object('capture', drain.after), job.clock, 'as_of');
    job.plan.ranges := '{}';
    IF drain.present IS NULL AND NOT scd2_engine.exists_row('ONLY ' || drain.queue, 'true') THEN
        RETURN;
    END IF;

    EXECUTE format('CREATE TEMP TABLE scd2_entries AS WITH taken AS (DELETE FROM ONLY %s RETURNING *) TABLE taken%s',
                   drain.queue, ' UNION ALL ' || drain.present);
    drain := scd2_engine.drain_as_log(capture, drain, 'pg_temp.scd2_entries', 'pg_temp.scd2_entries', false,
                                      (job.plan).force);
    EXECUTE 'CREATE TEMP TABLE scd2_events AS ' || (drain.options ->> 'source_query');
    EXECUTE 'DROP TABLE pg_temp.scd2_entries';
    drain.options := drain.options - 'source_query' || '{"source": "pg_temp.scd2_events"}';
    job := scd2_engine.with_log(job, drain);
END $$;

-- Ends a run that has merged a log, or any other. A queue leaves no marks and no coverage.
CREATE FUNCTION scd2_engine.end_drain(INOUT job scd2_engine.job, before jsonb) LANGUAGE plpgsql AS $$
BEGIN
    IF job.defined IS NOT NULL THEN
        EXECUTE 'DROP TABLE pg_temp.scd2_events';
        job.options := job.defined;
        job.is_replay := false;
        job.source.time_columns := NULL;
        job.state := scd2_engine.with_instant(job.state - '{marks,covered,ahead,caught_up}'::text[],
            greatest(scd2_engine.instant_of(before -> 'horizon'), (job.survey).newest + interval '1 us'), 'horizon');
    END IF;
END $$;

-- Records a run that found the queue empty, without building a statement.
CREATE FUNCTION scd2_engine.idle_run(job scd2_engine.job, OUT result scd2.runs) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE scd2_engine.own_entries e SET state = job.state, high_water = job.clock AT TIME ZONE 'UTC'
    WHERE e.target = job.target;
    result.target := job.target;
    result.status := 'succeeded';
    SELECT 0, 0, 0, 0 INTO result.rows_read, result.inserted, result.updated, result.deleted;
    result.started_at := job.clock AT TIME ZONE 'UTC';
    result.duration := clock_timestamp() - result.started_at;
    result := scd2_engine.record_run(result);
END $$;
