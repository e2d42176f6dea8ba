-- Fills in job.plan from the arguments of a call. It reads no row.

-- Refuses what needs a source whose rows are events of the past, unless the job has one.
CREATE FUNCTION scd2_engine.refuse_replay(job scd2_engine.job, what text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT job.is_replay THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('%s does not apply to strategy "%s"', what, job.strategy),
            CASE WHEN job.strategy = 'capture' THEN 'A run merges all that waits in the queue.'
                 WHEN job.on_current THEN 'Its source holds only the present, so the past cannot be replayed.'
                 ELSE 'A run reads the whole source, or what key_filter picks.' END
            || ' Call scd2.merge with no range.');
    END IF;
END $$;

-- Vets a key_filter. On both sides it judges the key as the target stores it.
CREATE FUNCTION scd2_engine.with_filter(INOUT job scd2_engine.job, key_filter text) LANGUAGE plpgsql STABLE AS $$
DECLARE
    condition scd2_engine.expression := scd2_engine.read_key_expression(job, 'key_filter', key_filter);
BEGIN
    PERFORM scd2_engine.require_boolean('key_filter', condition);
    job.plan.is_filtered := key_filter IS NOT NULL;
    job.plan.key_filter := coalesce(condition.sql, 'true');
    job.plan.source_filter := coalesce(condition.sql, 'true');
    IF key_filter IS NOT NULL
       AND EXISTS (SELECT FROM unnest(job.slots) s WHERE 'keys' = ANY (s.groups) AND s.source <> s.stored) THEN
        job.plan.source_filter := scd2_engine.render(job.slots,
            '(SELECT {condition} FROM (SELECT {keys|@source AS @name}) source)', 'condition', condition.sql);
    END IF;
    -- A truncation concerns every key.
    IF key_filter IS NOT NULL AND job.options ? 'truncated_when' THEN
        job.plan.source_filter := format('(%s OR %s)', scd2_engine.is_truncation_sql(job), (job.plan).source_filter);
    END IF;
END $$;

-- Reads the bounds of a range, either of which may be NULL, and widens it to bucket edges.
CREATE FUNCTION scd2_engine.read_bounds(job scd2_engine.job, range_start text, range_end text) RETURNS tsmultirange
LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts timestamp := coalesce(scd2_engine.bound_on_clock(job, range_start, 'range_start'), '-infinity');
    ends   timestamp := coalesce(scd2_engine.bound_on_clock(job, range_end, 'range_end'), 'infinity');
BEGIN
    IF starts >= ends THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('range_start (%s) is not before range_end (%s)',
                   scd2_engine.instant_text(starts, job.time_type), scd2_engine.instant_text(ends, job.time_type)),
            'A range leaves out its end: for one day, give that day and the next.');
    END IF;
    RETURN scd2_engine.whole_buckets(starts, ends, job.time_type, job.grain)
         * scd2_engine.span(job.expired_before, 'infinity');
END $$;

-- The time of a run on current state, in UTC.
CREATE FUNCTION scd2_engine.read_as_of(job scd2_engine.job, given text, OUT as_of timestamp)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    previous timestamp := scd2_engine.instant_of(job.state -> 'as_of');
BEGIN
    as_of := coalesce(scd2_engine.read_instant(scd2_engine.require_unambiguous(given, 'as_of'), 'as_of', 'timestamptz'),
                      job.clock);
    IF NOT isfinite(as_of) THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'as_of is infinite',
            'Give the time of the run, or leave it out for the clock.');
    ELSIF as_of < previous AND NOT (job.plan).full_refresh THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('as_of (%s) is before that of the previous run (%s)',
                   as_of AT TIME ZONE 'UTC', previous AT TIME ZONE 'UTC'),
            'Runs on current state must go forward in time. Give a later as_of.');
    ELSIF as_of > job.clock AND NOT (job.plan).force THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('as_of (%s) is in the future', as_of AT TIME ZONE 'UTC'),
            'No later run can be dated before it. To go ahead, pass force => true.');
    END IF;
    IF job.time_type = 'timestamp'::regtype AND NOT (job.plan).full_refresh THEN
        as_of := scd2_engine.keep_clock_moving(job.target, job.options, as_of AT TIME ZONE 'UTC',
                                               previous AT TIME ZONE 'UTC') AT TIME ZONE 'UTC';
    END IF;
END $$;

-- Takes in the arguments of scd2.merge. "batch" stands for the bounds. For a catch-up the ranges stay NULL, until learn
-- has looked at the source.
CREATE FUNCTION scd2_engine.plan_run(
    INOUT job scd2_engine.job,
    range_start text DEFAULT NULL,
    range_end text DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    as_of text DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false,
    batch tsmultirange DEFAULT NULL
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    has_bounds boolean := range_start IS NOT NULL OR range_end IS NOT NULL;
BEGIN
    job.plan.full_refresh := full_refresh IS TRUE;
    job.plan.sees_nulls := full_refresh IS TRUE;
    job.plan.prune := coalesce(prune, (job.options ->> 'prune')::boolean, false) OR full_refresh IS TRUE;
    job.plan.prune_is_given := prune IS NOT NULL;
    job.plan.prune_is_unset := prune IS NULL AND NOT job.options ? 'prune';
    job.plan.force := force IS TRUE;
    job := scd2_engine.with_filter(job, key_filter);
    PERFORM scd2_engine.refuse_replay(job, 'a range') WHERE has_bounds;

    IF job.strategy = 'capture' THEN
        PERFORM scd2_engine.vet_drain(job, as_of);
        job := CASE WHEN job.writes THEN job ELSE scd2_engine.preview_drain(job) END;
    ELSIF job.on_current THEN
        PERFORM scd2_engine.refuse_replay(job, 'prune') WHERE prune;
        IF full_refresh AND force IS NOT TRUE THEN
            PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
                format('full_refresh would discard the history in target "%s"', job.name),
                'To start afresh, pass force => true.',
                format('The source of strategy "%s" holds only the present.', job.strategy));
        END IF;
        job.plan.ranges := scd2_engine.span(
            CASE WHEN full_refresh THEN job.expired_before ELSE '-infinity' END, 'infinity');
        job.plan.as_of := scd2_engine.read_as_of(job, as_of);
    ELSIF as_of IS NOT NULL THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('as_of does not apply to strategy "%s"', job.strategy),
            CASE job.strategy WHEN 'periods' THEN 'Its rows have their own times.'
                              ELSE 'Its events have their own times. Use range_end to stop at an instant.' END);
    ELSIF full_refresh AND has_bounds THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'full_refresh takes no range',
            'To refresh a range, pass prune => true.');
    ELSIF has_bounds THEN
        job.plan.ranges := scd2_engine.read_bounds(job, range_start, range_end);
    ELSIF full_refresh OR job.strategy = 'periods' THEN
        job.plan.ranges := scd2_engine.span(job.begin_at, 'infinity');
    ELSE
        job.plan.ranges := batch;
    END IF;
    IF job.state ? 'replay' AND num_nonnulls(range_start, range_end, as_of, batch) = 0 AND full_refresh IS NOT TRUE THEN
        job.plan := scd2_engine.plan_replay(job);
    END IF;
END $$;
