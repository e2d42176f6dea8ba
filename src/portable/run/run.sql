-- A whole run, up to its row in scd2.runs. "batch" stands for the bounds. "summary" is for a NOTICE.
CREATE FUNCTION scd2_engine.run(target regclass, range_start text, range_end text, prune boolean, key_filter text, as_of text,
                                full_refresh boolean, force boolean, batch tsmultirange, OUT result scd2.runs, OUT summary text) LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job     scd2_engine.job := scd2_engine.begin_run(target, true);
    planned scd2_engine.job;
    written record;
BEGIN
    job.ranges := batch;
    job := scd2_engine.plan(job, range_start, range_end, prune, key_filter, as_of, full_refresh, force);
    PERFORM scd2_engine.check_columns(job);
    job := scd2_engine.guard_hidden_rows(job);
    IF scd2_engine.sync_columns(job, job.state -> 'columns') THEN
        job := scd2_engine.map_columns(job);
    END IF;
    planned := job;
    LOOP
        -- Rows were copied in after define.
        IF NOT job.is_empty AND job.state ->> 'has_rows' = '0' THEN
            job := scd2_engine.adopt(job, sets_marks => false);
            job.horizon := scd2_engine.instant_of(job.state -> 'horizon');
        END IF;
        -- An index is cheaper to build afterwards, but that cannot be done while trigger events are pending.
        PERFORM scd2_engine.build_index(job) WHERE job.is_empty AND EXISTS (
            SELECT FROM pg_trigger WHERE tgdeferrable AND tgrelid IN (SELECT scd2_engine.family_of(target)));
        SELECT * INTO written FROM scd2_engine.write(job);
        EXIT WHEN (written.learnt).target IS NOT NULL;
        -- Another session has emptied or filled the target meanwhile, and nothing was written.
        job := scd2_engine.note_emptiness(planned);
    END LOOP;
    job := written.learnt;
    result.inserted := written.inserted;
    result.updated := written.updated;
    result.deleted := written.deleted;
    PERFORM scd2_engine.build_index(job) WHERE job.is_empty;

    job.state := job.state || jsonb_build_object(
        'has_rows', (NOT CASE WHEN result.inserted + result.deleted > 0 THEN scd2_engine.is_empty(job) ELSE job.is_empty END)::int,
        'columns', (job.state -> 'columns') || to_jsonb(ARRAY(SELECT n FROM unnest(job.stored_names) n WHERE NOT job.state -> 'columns' ? n)));
    job.state := jsonb_strip_nulls(job.state || jsonb_build_object(
        'departed', (SELECT jsonb_agg(n) FROM jsonb_array_elements_text(job.state -> 'columns') n WHERE n <> ALL (job.stored_names))));
    IF job.untimed > 0 THEN
        RAISE WARNING '% source % updated_at (%) is null', job.untimed,
            CASE job.untimed WHEN 1 THEN 'row was left out, because its' ELSE 'rows were left out, because their' END, job.options ->> 'updated_at'
            USING HINT = 'Give such rows a time and merge that range, or leave them out with a view or a source_query.';
    END IF;
    PERFORM scd2_engine.save(job);
    result.target := target;
    result.range := CASE WHEN job.strategy IN ('log', 'dumps')
                         THEN scd2_engine.shown_range(range_merge(scd2_engine.ranges_in_utc(job.ranges, job.time_type))) END;
    result.status := 'succeeded';
    result.rows_read := job.rows_read;
    result.started_at := job.clock AT TIME ZONE 'UTC';
    result.duration := clock_timestamp() - result.started_at;
    result := scd2_engine.record_run(result);

    summary := format('%s: %s read, %s inserted, %s updated, %s deleted', CASE
        WHEN job.as_of IS NOT NULL THEN format('as of %s', job.as_of AT TIME ZONE 'UTC') WHEN job.ranges = '{}' THEN 'no new rows'
        ELSE format('[%s, %s)', scd2_engine.instant_text(lower(job.ranges), job.time_type), scd2_engine.instant_text(
            CASE job.time_type WHEN 'date'::regtype THEN date_trunc('day', upper(job.ranges) + interval '23:59:59.999999') ELSE upper(job.ranges) END, job.time_type)) END,
        job.rows_read, result.inserted, result.updated, result.deleted);
END $$;
