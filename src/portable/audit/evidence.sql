-- Copies of what a failed audit read, defined so that its run can be replayed on them. The member "replay" of their
-- state has the form that the extension reads too.

-- The job with the ranges that its run has learnt. If the source is refused even so, they are all of time.
CREATE FUNCTION scd2_engine.relearn(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    learnt scd2_engine.job := job;
BEGIN
    learnt.writes := false;
    learnt.plan.force := true;
    learnt := scd2_engine.learn(learnt);
    job.plan.ranges := (learnt.plan).ranges;
    job.plan.pruned_from := (learnt.plan).pruned_from;
    job.plan.sees_nulls := (learnt.plan).sees_nulls;
    job.survey := learnt.survey;
    job.dumps := learnt.dumps;
EXCEPTION WHEN OTHERS THEN
    IF NOT scd2_engine.is_refusal(SQLSTATE) THEN
        RAISE;
    END IF;
    job.plan.ranges := coalesce((job.plan).ranges, scd2_engine.span(job.begin_at, 'infinity'));
    job.plan.sees_nulls := true;
END $$;

-- Creates a table of evidence, which only the owner can read.
CREATE FUNCTION scd2_engine.copy_rows(job scd2_engine.job, suffix text, query text) RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    name text := scd2_engine.free_name_beside(job.target, suffix);
BEGIN
    EXECUTE format('CREATE TABLE %s AS %s', name, query);
    PERFORM scd2_engine.make_private(name, c.relacl, c.relowner) FROM pg_class c WHERE c.oid = name::regclass;
    RETURN name::regclass;
END $$;

-- The condition that a row "source" has a key with a source row in the run. "side" is "source" or "stored".
CREATE FUNCTION scd2_engine.has_event_sql(job scd2_engine.job, side text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, replace($sql$
        EXISTS (SELECT FROM (SELECT {keys|@source AS scd2_@} FROM {item} WHERE {in_ranges} AND {filter}) events
                WHERE {keys&ARRAY[events.scd2_@] = ARRAY[@side]})$sql$, '@side', '@' || side),
        'item', (job.source).item, 'in_ranges', scd2_engine.time_or_null_sql(job, (job.plan).ranges),
        'filter', (job.plan).source_filter);
END $$;

-- The source rows that the run may have read. Where a missing row means something, those of all keys count.
CREATE FUNCTION scd2_engine.read_rows_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_wide boolean := scd2_engine.wide_if(job) IS DISTINCT FROM 'false';
    picks   text := (job.plan).source_filter;
BEGIN
    IF job.strategy = 'dumps' OR job.options ?| '{delete_scope,truncated_when}' THEN
        picks := 'true';
    ELSIF is_wide AND NOT (job.plan).prune THEN
        picks := scd2_engine.has_event_sql(job, 'source');
    END IF;
    RETURN format('SELECT * FROM %s WHERE %s AND %s', (job.source).item, picks,
        CASE WHEN is_wide OR NOT job.is_replay THEN 'true'
             WHEN (job.plan).sees_nulls THEN scd2_engine.time_or_null_sql(job, (job.plan).ranges)
             ELSE scd2_engine.time_sql(job, (job.plan).ranges) END);
END $$;

-- The stored rows of the keys that took part.
CREATE FUNCTION scd2_engine.stored_rows_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format('SELECT * FROM %s source WHERE %s', (job.form).target,
        CASE WHEN (job.plan).prune OR job.deletes_missing OR NOT job.is_replay OR job.options ? 'truncated_when'
             THEN (job.plan).key_filter ELSE scd2_engine.has_event_sql(job, 'stored') END);
END $$;

-- What a merge with no arguments needs, on the copies, to repeat the job. They are filtered already, and scd2.erase
-- would not find a key that a filter names.
CREATE FUNCTION scd2_engine.replay_of(job scd2_engine.job) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan   scd2_engine.plan := job.plan;
    starts timestamp := '-infinity'::timestamp;
BEGIN
    IF job.is_replay AND plan.prune THEN
        starts := (SELECT coalesce(max(scd2_engine.source_time(job, 'min', part)), 'infinity')
                   FROM unnest((job.source).parts) part);
    END IF;
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'ranges', scd2_engine.ranges_json(plan.ranges), 'prune', plan.prune::int,
        'full_refresh', plan.full_refresh::int, 'pruned_from', scd2_engine.micros(plan.pruned_from),
        'as_of', scd2_engine.micros(coalesce(plan.as_of, job.clock)),
        'extent', ARRAY[(coalesce((job.survey).rows_read, 1) > 0)::int, scd2_engine.micros(starts)]));
END $$;

-- The plan of a call without a range or an as_of, on evidence.
CREATE FUNCTION scd2_engine.plan_replay(job scd2_engine.job, OUT plan scd2_engine.plan) LANGUAGE plpgsql STABLE AS $$
DECLARE
    replay jsonb := job.state -> 'replay';
BEGIN
    plan := job.plan;
    plan.full_refresh := replay -> 'full_refresh' = '1';
    plan.prune := replay -> 'prune' = '1' OR plan.prune AND plan.prune_is_given;
    plan.prune_is_unset := false;
    plan.pruned_from := scd2_engine.instant_of(replay -> 'pruned_from');
    plan.ranges := scd2_engine.ranges_of(replay -> 'ranges') * scd2_engine.span(
        CASE WHEN job.on_current AND NOT plan.prune THEN '-infinity' ELSE job.expired_before END, 'infinity');
    plan.sees_nulls := true;
    IF job.on_current THEN
        plan.as_of := scd2_engine.instant_of(replay -> 'as_of');
    END IF;
END $$;

-- Keeps the evidence of a planned job whose run was taken back, warns, and records the failure.
CREATE FUNCTION scd2_engine.keep_evidence(job scd2_engine.job, run_id bigint, findings text, OUT run scd2.runs)
LANGUAGE plpgsql AS $$
DECLARE
    source   regclass;
    evidence scd2_engine.job;
BEGIN
    PERFORM scd2_engine.open_target(job.target, true);
    job := scd2_engine.relearn(job);
    source := scd2_engine.copy_rows(job, format('__%s_source', run_id), scd2_engine.read_rows_sql(job));
    evidence := job;
    evidence.target := scd2_engine.copy_rows(job, '__' || run_id, scd2_engine.stored_rows_sql(job));
    evidence.options := job.options - '{source_query,keep_past}'::text[]
                     || jsonb_build_object('source', scd2_engine.qualified(source), 'keep_undo', '0');
    evidence.state := (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(job.state)
                       WHERE key IN ('horizon', 'expired_before', 'has_rows', 'columns', 'departed', 'closed_by',
                                     'dumps', 'settled'))
                   || jsonb_build_object('replay', scd2_engine.replay_of(job));
    PERFORM scd2_engine.take_first_turn(evidence.target);
    PERFORM scd2_engine.save(evidence);

    RAISE WARNING 'the audit of target "%" failed, and the merge was taken back', job.name
        USING DETAIL = findings,
              HINT = format('The run''s source rows are in %s, and its stored rows in %s. '
                            'scd2.diff on the latter replays it.',
                            scd2_engine.qualified(source), scd2_engine.qualified(evidence.target));
    SELECT run_id, job.target, 'failed', coalesce((job.survey).rows_read, 0), 0, 0, 0, job.clock AT TIME ZONE 'UTC'
    INTO run.run_id, run.target, run.status, run.rows_read, run.inserted, run.updated, run.deleted, run.started_at;
    run.duration := clock_timestamp() - run.started_at;
    IF job.is_replay THEN
        run.range := scd2_engine.shown_range(range_merge(scd2_engine.ranges_in_utc((job.plan).ranges, job.time_type)));
    END IF;
    run := scd2_engine.record_run(run);
END $$;
