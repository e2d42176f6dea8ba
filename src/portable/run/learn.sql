-- All that a run learns from the source before it computes its changes: ranges, dumps, counts, marks and guards.
--
-- It holds only under the snapshot that it was learnt with. A STABLE function uses that of the statement that calls
-- it, so one statement must both call this and compute the changes, and all that reads rows from here must be STABLE.
--
-- The result is NULL if the target has been emptied or filled since the job was told which it is.
CREATE FUNCTION scd2_engine.learn(job scd2_engine.job) RETURNS scd2_engine.job LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.writes AND job.is_empty <> scd2_engine.is_empty(job) THEN
        RETURN NULL;
    END IF;
    IF job.ranges IS NULL THEN
        job := scd2_engine.plan_catch_up(job);
        job.ranges := job.ranges * scd2_engine.span(job.expired, 'infinity');
    END IF;
    IF job.strategy = 'dumps' AND cardinality(job.parts) > 1 THEN
        job := scd2_engine.plan_first_dumps(job);
    END IF;
    PERFORM scd2_engine.refuse_renamed(job) WHERE job.writes;
    job := scd2_engine.survey(job);
    IF job.writes AND job.strategy = 'periods' AND NOT (job.prune OR job.is_empty) THEN
        PERFORM scd2_engine.warn_of_voided(job);
    END IF;
    RETURN scd2_engine.plan_guards(job);
END $$;
