-- The batches of a backfill, and the marks to set when all are done. Those are the marks of the start, since rows that
-- arrive meanwhile may fall into batches that are done. Being STABLE, it takes the marks from just the rows that the
-- batches were cut for.
CREATE FUNCTION scd2_engine.find_batches(job scd2_engine.job, range_start text, range_end text, batch interval,
                                         key_filter text, only_missing boolean, OUT batches tsrange[], OUT marks jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    bounds tsmultirange;
    edges  jsonb;
BEGIN
    PERFORM scd2_engine.refuse_replay(job, 'backfill'), scd2_engine.batch_units(batch, job.options ->> 'grain');
    bounds := scd2_engine.read_bounds(job, range_start, range_end) * scd2_engine.span(job.begin_at, 'infinity');
    job := scd2_engine.with_filter(job, key_filter);

    -- Bounds that are left out are the source's. Rows with no proper time would be outside any.
    IF NOT (isfinite(lower(bounds)) AND isfinite(upper(bounds))) THEN
        PERFORM scd2_engine.refuse_times(job, format(
            '(%s OR %s AND %s IS NULL)',
            scd2_engine.time_sql(job, bounds - scd2_engine.span('4713-01-01 BC', '294000-01-01')),
            (range_start IS NULL AND range_end IS NULL)::text, (job.updated_at).sql));
    END IF;
    edges := scd2_engine.cut_batches(jsonb_build_object(
        'search_path', job.options -> 'search_path', 'parts', job.parts,
        'updated_at', (job.updated_at).sql, 'updated_at_type', (job.updated_at).type::oid,
        'time', job.vars -> 'time', 'time_type', job.time_type::oid, 'grain', job.grain,
        'clock', scd2_engine.micros(job.clock), 'bounds', scd2_engine.ranges_json(bounds),
        'has_start', range_start IS NOT NULL,
        'covered', CASE WHEN only_missing THEN coalesce(job.state -> 'covered', '[]') END), batch) -> 'edges';
    batches := ARRAY(SELECT tsrange(scd2_engine.instant_of(edges -> i), scd2_engine.instant_of(edges -> (i + 1)))
                     FROM generate_series(0, jsonb_array_length(edges) - 1, 2) i);

    -- Where covered time is skipped, a mark stays behind any row there that is new by it.
    SELECT jsonb_object_agg(job.labels[part], scd2_engine.micros(CASE WHEN only_missing AND newest > safe
               AND scd2_engine.would_skip_rows(job, part, safe, newest, bounds - scd2_engine.ranges_of(edges)) THEN safe ELSE newest END)) INTO marks
    FROM generate_subscripts(job.parts, 1) part, scd2_engine.newest_load(job, part) newest,
         greatest(scd2_engine.mark_of(job, part), scd2_engine.mark_of(job, part, 'at_first_run')) safe
    WHERE job.writes AND num_nonnulls(range_start, range_end, key_filter) = 0;
END $$;
