-- All that a run learns from the source before it computes its changes: ranges, dumps, counts, marks and guards.
--
-- It holds only under the snapshot that it was learnt with. A STABLE function uses that of the statement that calls
-- it, so one statement must both call this and compute the changes, and all that reads rows from here must be STABLE.
-- A step keeps what it finds in its part of the job, and what later runs need in job.state, which is saved after the
-- write. The steps may be taken more than once, each time from the planned job.
--
-- The result is NULL if the target has been emptied or filled since the job was told which it is.
-- "widens" is as for compute_changes.
CREATE FUNCTION scd2_engine.learn(job scd2_engine.job, widens boolean DEFAULT true) RETURNS scd2_engine.job
LANGUAGE plpgsql STABLE AS $$
DECLARE
    surveyed record;
    days     scd2_engine.day[];
BEGIN
    IF job.writes AND job.is_empty <> scd2_engine.is_empty(job) THEN
        RETURN NULL;
    END IF;

    -- Which time to merge.
    IF scd2_engine.is_exact(job) AND (job.writes OR (job.plan).ranges IS NULL) THEN
        surveyed := scd2_engine.survey_days(job);
        job := surveyed.job;
        days := surveyed.days;
    ELSIF (job.plan).ranges IS NULL THEN
        job.plan := scd2_engine.plan_catch_up(job);
        job.plan.ranges := (job.plan).ranges * scd2_engine.span(job.expired_before, 'infinity');
    END IF;
    IF job.strategy = 'dumps' THEN
        job := scd2_engine.plan_dumps(job);
    ELSE
        job.state := job.state - 'dumps';
    END IF;

    IF job.writes THEN
        job.state := scd2_engine.with_positions(job, days);
        job.state := scd2_engine.check_repeated_hour(job);
    END IF;

    -- What becomes of each day. A run that goes by marks leaves days merged that no slice knows of.
    IF job.writes AND days IS NOT NULL THEN
        PERFORM scd2_engine.check_rereads(job, days);
        job := scd2_engine.record_days(scd2_engine.plan_watch(job, days, widens), days);
    ELSE
        job.state := job.state - 'slices';
    END IF;

    -- What the source holds there.
    IF job.writes THEN
        PERFORM scd2_engine.refuse_renamed(job);
    END IF;
    job := scd2_engine.survey_source(job, days);
    job.survey.truncations := scd2_engine.find_truncations(job);
    IF job.writes AND days IS NOT NULL THEN
        job := scd2_engine.distrust_void_days(scd2_engine.distrust_days_read(job, widens));
    END IF;
    IF job.writes AND job.strategy = 'dumps' THEN
        job := scd2_engine.note_dumps(job);
    END IF;

    -- What to beware of.
    IF job.strategy = 'periods' THEN
        job := scd2_engine.learn_periods(job);
    END IF;
    job.guards := scd2_engine.plan_guards(job);
    RETURN job;
END $$;
