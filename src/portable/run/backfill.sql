-- The two ends of a backfill. Between them, each batch is a run.

-- The marks to set when all batches are done, by label. Where covered time is skipped, a mark stays behind any row
-- there that is new by it.
CREATE FUNCTION scd2_engine.final_marks(
    job scd2_engine.job, only_missing boolean, skipped tsmultirange, OUT marks jsonb
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    newest timestamp;
    safe   timestamp;
BEGIN
    marks := '{}';
    FOR part IN 1 .. cardinality((job.source).parts) LOOP
        newest := scd2_engine.newest_load(job, part);
        safe := greatest(scd2_engine.mark_of(job, part), scd2_engine.mark_of(job, part, 'at_first_run'));
        IF only_missing AND newest > safe AND scd2_engine.would_skip_rows(job, part, safe, newest, skipped) THEN
            newest := safe;
        END IF;
        marks := marks || jsonb_build_object((job.source).labels[part], scd2_engine.micros(newest));
    END LOOP;
END $$;

-- The batches of a backfill, and its final marks. Those are the marks of the start, since rows that arrive meanwhile
-- may fall into batches that are done. Being STABLE, it takes the marks from just the rows that the batches were cut
-- for.
CREATE FUNCTION scd2_engine.find_batches(
    job scd2_engine.job, range_start text, range_end text, batch interval, key_filter text, only_missing boolean,
    OUT batches tsrange[], OUT marks jsonb
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    updated_at scd2_engine.expression := (job.source).updated_at;
    is_whole   boolean := range_start IS NULL AND range_end IS NULL;
    bounds     tsmultirange;
    improper   tsmultirange;
    edges      jsonb;
BEGIN
    PERFORM scd2_engine.refuse_replay(job, 'backfill');
    PERFORM scd2_engine.batch_units(batch, job.options ->> 'grain');
    bounds := scd2_engine.read_bounds(job, range_start, range_end) * scd2_engine.span(job.begin_at, 'infinity');
    job := scd2_engine.with_filter(job, key_filter);

    -- Bounds that are left out are the source's. Rows with no proper time would be outside any.
    IF NOT (isfinite(lower(bounds)) AND isfinite(upper(bounds))) THEN
        improper := bounds - scd2_engine.span('4713-01-01 BC', scd2_engine.far_future());
        PERFORM scd2_engine.refuse_times(job, CASE WHEN is_whole AND NOT scd2_engine.null_times_are_settled(job)
                                                   THEN scd2_engine.time_or_null_sql(job, improper)
                                                   ELSE scd2_engine.time_sql(job, improper) END);
    END IF;
    edges := scd2_engine.cut_batches(jsonb_build_object(
        'search_path', job.options -> 'search_path', 'parts', (job.source).parts,
        'updated_at', updated_at.sql, 'updated_at_type', updated_at.type::oid,
        'time', (job.mapping).event_time, 'time_type', job.time_type::oid, 'grain', job.grain,
        'clock', scd2_engine.micros(job.clock), 'bounds', scd2_engine.ranges_json(bounds),
        'has_start', range_start IS NOT NULL,
        'covered', CASE WHEN only_missing THEN coalesce(job.state -> 'covered', '[]') END), batch) -> 'edges';
    batches := ARRAY(SELECT tsrange(scd2_engine.instant_of(edges -> i), scd2_engine.instant_of(edges -> (i + 1)))
                     FROM generate_series(0, jsonb_array_length(edges) - 1, 2) i);

    IF job.writes AND is_whole AND key_filter IS NULL THEN
        marks := scd2_engine.final_marks(job, only_missing, bounds - scd2_engine.ranges_of(edges));
    END IF;
END $$;

-- Opens a target for a backfill, and gives what find_batches finds.
CREATE FUNCTION scd2_engine.plan_batches(
    target regclass, range_start text, range_end text, batch interval, key_filter text, only_missing boolean,
    writes boolean, OUT batches tsrange[], OUT marks jsonb, OUT job scd2_engine.job
) LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    error scd2_engine.error;
BEGIN
    job := scd2_engine.begin_run(target, writes);
    SELECT * INTO batches, marks
    FROM scd2_engine.find_batches(job, range_start, range_end, batch, key_filter, only_missing);
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
END $$;

-- How long the other batches will take, for a NOTICE.
CREATE FUNCTION scd2_engine.time_left(started_at timestamptz, done int, total int) RETURNS text
RETURN to_char(round(extract(epoch FROM clock_timestamp() - started_at) / done * (total - done)) * interval '1 second',
               'HH24:MI:SS');

-- Sets the final marks, if there are any.
CREATE FUNCTION scd2_engine.finish_backfill(target regclass, options jsonb, marks jsonb) RETURNS void
LANGUAGE plpgsql STRICT AS $$
DECLARE
    job     scd2_engine.job;
    covered tsmultirange;
    error   scd2_engine.error;
BEGIN
    job := scd2_engine.begin_run(target, writes => true);
    covered := scd2_engine.ranges_of(job.state -> 'covered');
    -- Between batches, another session may have changed the definition or emptied the target.
    IF covered = '{}' OR job.options <> options THEN
        RETURN;
    END IF;
    FOR part IN 1 .. cardinality((job.source).labels) LOOP
        job.state := scd2_engine.with_mark(job, part,
            greatest(scd2_engine.mark_of(job, part), scd2_engine.instant_of(marks -> (job.source).labels[part])));
    END LOOP;
    job.state := scd2_engine.with_instant(job.state, upper(covered), 'caught_up');
    PERFORM scd2_engine.save(job);
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
END $$;
