-- A whole run, from the call to its row in scd2.runs.

-- Readies the target's rows and index for the write.
CREATE FUNCTION scd2_engine.prepare_target(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    -- Rows were copied in after define.
    IF NOT job.is_empty AND job.state ->> 'has_rows' = '0' THEN
        PERFORM scd2_engine.vet_adopted_ends(job.target, job.options);
        job := scd2_engine.adopt(job, sets_marks => false);
        job.merged_until := scd2_engine.instant_of(job.state -> 'horizon');
    END IF;
    -- An index is cheaper to build afterwards, but pending trigger events and linked facts cannot wait.
    IF job.is_empty THEN
        PERFORM scd2_engine.build_index(job.target, job.options)
        WHERE EXISTS (SELECT FROM pg_trigger
                      WHERE tgdeferrable AND tgrelid IN (SELECT scd2_engine.family_of(job.target)))
           OR cardinality(scd2_engine.links_of(job.target)) > 0;
    END IF;
END $$;

-- Warns of source rows that the run has passed over.
CREATE FUNCTION scd2_engine.warn_of_skipped(job scd2_engine.job) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    untimed bigint := (job.survey).untimed;
BEGIN
    IF untimed > 0 THEN
        RAISE WARNING '% source % updated_at (%) is null', untimed,
            CASE untimed WHEN 1 THEN 'row was left out, because its' ELSE 'rows were left out, because their' END,
            job.options ->> 'updated_at'
            USING HINT = 'Give such rows a time and merge that range, or leave them out with a view or a source_query.';
    END IF;
END $$;

-- Saves what the run has learnt, with the columns that the source has had and lost, and whether the target has rows.
CREATE FUNCTION scd2_engine.save_run(job scd2_engine.job, result scd2.runs) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    names    text[] := (job.source).stored_names;
    known    jsonb := job.state -> 'columns';
    is_empty boolean := job.is_empty;
BEGIN
    IF result.inserted + result.deleted > 0 THEN
        is_empty := scd2_engine.is_empty(job);
    END IF;
    IF result.inserted + result.updated + result.deleted = 0 AND (job.comparison).if_idle IS NOT NULL THEN
        job.state := job.state || jsonb_build_object('slices', (job.comparison).if_idle);
    END IF;
    job.state := jsonb_strip_nulls(job.state || jsonb_build_object(
        'has_rows', (NOT is_empty)::int,
        'columns', known || to_jsonb(ARRAY(SELECT n FROM unnest(names) n WHERE NOT known ? n)),
        'tables', scd2_engine.source_tables(job),
        'departed', (SELECT jsonb_agg(n) FROM jsonb_array_elements_text(known) n WHERE n <> ALL (names))));
    PERFORM scd2_engine.save(job);
END $$;

-- What a NOTICE says of a run.
CREATE FUNCTION scd2_engine.summary_of(job scd2_engine.job, result scd2.runs) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan scd2_engine.plan := job.plan;
    ends timestamp := upper(plan.ranges);
BEGIN
    IF job.time_type = 'date'::regtype THEN
        ends := date_trunc('day', ends + interval '23:59:59.999999');
    END IF;
    RETURN format('%s: %s read, %s inserted, %s updated, %s deleted',
        CASE WHEN plan.as_of IS NOT NULL THEN format('as of %s', plan.as_of AT TIME ZONE 'UTC')
             WHEN job.defined IS NOT NULL THEN 'captured changes'
             WHEN plan.ranges = '{}' THEN 'no new rows'
             ELSE format('[%s, %s)', scd2_engine.instant_text(lower(plan.ranges), job.time_type),
                                     scd2_engine.instant_text(ends, job.time_type)) END,
        result.rows_read, result.inserted, result.updated, result.deleted);
END $$;

-- scd2.merge, scd2.apply and each batch of scd2.backfill. "batch" stands for the bounds.
CREATE FUNCTION scd2_engine.run(
    target regclass, range_start text, range_end text, prune boolean, key_filter text, as_of text,
    full_refresh boolean, force boolean, batch tsmultirange, run_id bigint DEFAULT NULL,
    OUT result scd2.runs, OUT summary text
) LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job     scd2_engine.job;
    before  scd2_engine.job;
    altered boolean;
    written record;
    error   scd2_engine.error;
BEGIN
    job := scd2_engine.begin_run(target, writes => true);
    job := scd2_engine.plan_run(job, range_start, range_end, prune, key_filter, as_of, full_refresh, force, batch);
    IF job.strategy = 'capture' THEN
        job := scd2_engine.take_drain(job);
        IF job.defined IS NULL THEN
            result := scd2_engine.idle_run(job);
            summary := scd2_engine.summary_of(job, result);
            RETURN;
        END IF;
    END IF;
    before := job;
    -- After an undo, a capture compares.
    before.state := before.state #- '{capture,seen}';
    job := scd2_engine.check_columns(job);
    job := scd2_engine.guard_hidden_rows(job);
    altered := scd2_engine.sync_columns(job, job.state -> 'columns');
    IF altered THEN
        job := scd2_engine.map_columns(job);
    END IF;

    result.run_id := coalesce(run_id, scd2_engine.next_run_id(target));
    LOOP
        PERFORM scd2_engine.begin_entries(target, result.run_id, 'merge', before.state, job.is_empty)
        WHERE scd2_engine.keeps_journal(job.options);
        written := scd2_engine.write(scd2_engine.prepare_target(job));
        EXIT WHEN (written.learnt).target IS NOT NULL;
        -- Another session has emptied or filled the target meanwhile, and nothing was written. What was forgotten
        -- because it looked empty may hold after all.
        job.state := job.state || ((scd2_engine.read_target(target)).state - 'settled');
        job := scd2_engine.note_emptiness(job);
        before.state := job.state;
        PERFORM scd2_engine.end_entries(target, result.run_id, 0);
    END LOOP;
    job := written.learnt;
    IF job.is_empty THEN
        PERFORM scd2_engine.build_index(job.target, job.options);
    END IF;
    PERFORM scd2_engine.end_entries(target, result.run_id, written.inserted + written.updated + written.deleted)
    WHERE scd2_engine.keeps_journal(job.options);
    PERFORM scd2_engine.warn_of_skipped(job);
    job := scd2_engine.end_drain(job, before.state);

    result.target := target;
    result.status := 'succeeded';
    result.rows_read := (job.survey).rows_read;
    result.inserted := written.inserted;
    result.updated := written.updated;
    result.deleted := written.deleted;
    IF job.is_replay THEN
        result.range := scd2_engine.shown_range(
            range_merge(scd2_engine.ranges_in_utc((job.plan).ranges, job.time_type)));
    END IF;
    PERFORM scd2_engine.save_run(job, result);
    IF altered OR NOT before.state -> 'columns' ?& (job.source).stored_names THEN
        PERFORM scd2_engine.follow_target(target, is_needed => job.time_type <> before.time_type);
    END IF;
    result.started_at := job.clock AT TIME ZONE 'UTC';
    result.duration := clock_timestamp() - result.started_at;
    result := scd2_engine.record_run(result);
    summary := scd2_engine.summary_of(job, result);
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
END $$;
