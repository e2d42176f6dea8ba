-- What write/surprises.sql is to look for in a run's changes: old versions that get other values, and states that
-- change where the source has lost rows.

-- Whether no row has been merged yet. A target can also be empty because all rows were deletions, and have folded.
CREATE FUNCTION scd2_engine.is_first_load(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN job.is_empty AND NOT EXISTS (SELECT FROM jsonb_each_text(job.state #> '{slices,days}') WHERE value <> '');

-- Versions from before this instant are old. Runs on ranges can leave the mark behind.
CREATE FUNCTION scd2_engine.old_before(job scd2_engine.job) RETURNS timestamp LANGUAGE plpgsql STABLE AS $$
DECLARE
    newest timestamp := least(job.merged_until - interval '1 us', scd2_engine.to_clock(job.clock, job.time_type));
    mark   timestamp := (SELECT max(scd2_engine.instant_of(value -> 'at')) FROM jsonb_each(job.state -> 'marks'));
BEGIN
    mark := greatest(scd2_engine.to_clock(mark, job.time_type),
                     (scd2_engine.bucket(newest, job.time_type, job.grain)).starts);
    RETURN (scd2_engine.bucket(mark - interval '1 day', job.time_type, job.grain)).starts;
END $$;

-- Whether a late row's place depends on rows that left no trace in the target. A plain stack of dumps says the same of
-- every key, so their instants tell enough.
CREATE FUNCTION scd2_engine.needs_folded_rows(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN CASE job.strategy WHEN 'dumps' THEN NOT scd2_engine.dumps_can_be_recalled(job) OR (job.source).updated <> '{}'
                         ELSE job.tracks OR job.can_delete OR (job.source).partial <> '{}' END;

-- The days after a range's start, which the run has not summed up whole. Most ranges have none with merged rows.
CREATE FUNCTION scd2_engine.later_days(job scd2_engine.job) RETURNS scd2_engine.day[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts timestamp := lower((job.plan).ranges);
    later  tsmultirange := scd2_engine.whole_days(job, scd2_engine.span(starts, job.merged_until));
BEGIN
    IF NOT EXISTS (SELECT FROM generate_subscripts((job.source).parts, 1) part,
                               scd2_engine.stored_slices(job, part, later) s
                   WHERE CASE WHEN s.is_within THEN (scd2_engine.decode_slice(s.bytes)).last >= starts END) THEN
        RETURN '{}'::scd2_engine.day[];
    END IF;
    RETURN scd2_engine.compare_days(job, later, scd2_engine.time_sql(job, later), mostly_same => true);
END $$;

-- The days that have lost rows after the run's start, unless the run itself says what their history is to be.
CREATE FUNCTION scd2_engine.find_gaps(job scd2_engine.job, days scd2_engine.day[]) RETURNS scd2_engine.gap[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan        scd2_engine.plan := job.plan;
    pruned      tsmultirange := scd2_engine.overruled_time(job);
    dump_grain  text := CASE job.strategy WHEN 'dumps' THEN job.grain END;
    -- A key's absence from a dump folds too, and a version does not show what it inherited.
    counts_tell boolean := NOT (job.deletes_missing OR scd2_engine.has_slots(job.slots, 'inherited'));
BEGIN
    RETURN ARRAY(
        SELECT ROW(d.bounds, d.times,
                   CASE WHEN counts_tell AND NOT (d.merged).is_mixed THEN d.rows_ever END)::scd2_engine.gap
        FROM (SELECT *, tsrange((a.merged).first, (a.merged).last, '[]') AS times,
                     scd2_engine.is_redumped(plan, a, job.time_type, dump_grain) AS is_redumped,
                     sum((a.merged).most) OVER (PARTITION BY a.bounds) AS rows_ever
              FROM unnest(days) a) d
        WHERE d.is_lost AND (d.merged).first >= job.begin_at AND (d.merged).last >= lower(plan.ranges)
          AND NOT pruned @> d.times AND NOT d.is_redumped
        ORDER BY d.part, d.bounds);
END $$;

-- Fills in that part of job.comparison, from the state as it was before the run.
CREATE FUNCTION scd2_engine.plan_watch(INOUT job scd2_engine.job, days scd2_engine.day[], widens boolean)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan scd2_engine.plan := job.plan;
BEGIN
    IF scd2_engine.is_first_load(job) OR plan.ranges = '{}' OR plan.full_refresh THEN
        RETURN;
    END IF;
    IF plan.is_catch_up AND NOT job.is_empty AND job.state #> '{settled,old_versions}' IS NULL THEN
        job.comparison.old_before := scd2_engine.old_before(job);
    END IF;

    IF plan.force OR NOT scd2_engine.needs_folded_rows(job) THEN
        RETURN;
    ELSIF NOT plan.is_catch_up THEN
        -- A range with holes after it is taken again, wide, if it changes anything. Only then are the later days read.
        IF NOT widens AND scd2_engine.has_holes(job) AND scd2_engine.wide_if(job) IS NOT NULL THEN
            RETURN;
        END IF;
        days := scd2_engine.later_days(job);
    END IF;
    job.comparison.gaps := scd2_engine.find_gaps(job, days);

    IF job.strategy = 'log' AND job.options ?| '{order_by,sequence_by,partial_cols}'
       AND cardinality((job.comparison).gaps) > 0 THEN
        job.comparison.ties_until := scd2_engine.ordered_from(job);
    END IF;
END $$;
