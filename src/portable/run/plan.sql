-- Takes in the arguments of scd2.merge, and reads no row. If job.ranges is set, it stands for the bounds. For a
-- catch-up it stays NULL, until scd2_engine.learn has looked at the source.
CREATE FUNCTION scd2_engine.plan(INOUT job scd2_engine.job, range_start text, range_end text, prune boolean, key_filter text,
                                 as_of text, full_refresh boolean, force boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    has_bounds boolean := range_start IS NOT NULL OR range_end IS NOT NULL;
    previous   timestamp := scd2_engine.instant_of(job.state -> 'as_of');
BEGIN
    job.full_refresh := full_refresh IS TRUE;
    job.prune := prune IS TRUE OR job.full_refresh;
    job.force := force IS TRUE;
    job.is_catch_up := false;
    job.sees_nulls := job.full_refresh;
    job := scd2_engine.with_filter(job, key_filter);
    PERFORM scd2_engine.refuse_replay(job, 'a range') WHERE has_bounds;

    IF (job.vars -> 'current')::boolean THEN
        PERFORM scd2_engine.refuse_replay(job, 'prune') WHERE prune;
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('full_refresh would discard the history in target "%s"', job.name),
            'To start afresh, pass force => true.', format('The source of strategy "%s" holds only the present.', job.strategy))
        WHERE job.full_refresh AND NOT job.force;
        job.ranges := scd2_engine.span(CASE WHEN job.full_refresh THEN job.expired ELSE '-infinity' END, 'infinity');
        job.as_of := coalesce(scd2_engine.read_instant(scd2_engine.require_unambiguous(as_of, 'as_of'), 'as_of', 'timestamptz'), job.clock);
        PERFORM scd2_engine.fail('invalid_parameter_value', message, hint) FROM (VALUES
            (NOT isfinite(job.as_of), 'as_of is infinite', 'Give the time of the run, or leave it out for the clock.'),
            (job.as_of < previous AND NOT job.full_refresh,
             format('as_of (%s) is before that of the previous run (%s)', job.as_of AT TIME ZONE 'UTC', previous AT TIME ZONE 'UTC'),
             'Runs on current state must go forward in time. Give a later as_of.'),
            (job.as_of > job.clock AND NOT job.force, format('as_of (%s) is in the future', job.as_of AT TIME ZONE 'UTC'),
             'No later run can be dated before it. To go ahead, pass force => true.')) checks (fails, message, hint) WHERE fails;
    ELSIF as_of IS NOT NULL THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('as_of does not apply to strategy "%s"', job.strategy),
            CASE job.strategy WHEN 'periods' THEN 'Its rows have their own times.' ELSE 'Its events have their own times. Use range_end to stop at an instant.' END);
    ELSIF job.full_refresh AND has_bounds THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'full_refresh takes no range', 'To refresh a range, pass prune => true.');
    ELSIF has_bounds THEN
        job.ranges := scd2_engine.read_bounds(job, range_start, range_end);
    ELSIF job.full_refresh OR job.strategy = 'periods' THEN
        job.ranges := scd2_engine.span(job.begin_at, 'infinity');
    END IF;
END $$;
