-- The batches of a backfill, and the marks to set when all are done. Those are the marks of the start, since rows that
-- arrive meanwhile may fall into batches that are done. Being STABLE, it takes the marks from just the rows that the
-- batches were cut for.
CREATE FUNCTION scd2_engine.find_batches(job scd2_engine.job, range_start text, range_end text, batch interval,
                                         key_filter text, only_missing boolean, OUT batches tsrange[], OUT marks jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    bounds  tsmultirange;
    wanted  tsmultirange;
    covered tsmultirange;
    first   timestamp;
    last    timestamp;
BEGIN
    PERFORM scd2_engine.refuse_replay(job, 'backfill'), scd2_engine.cut_batches(job, '{}', batch, false);
    bounds := scd2_engine.read_bounds(job, range_start, range_end) * scd2_engine.span(job.begin_at, 'infinity');
    job := scd2_engine.with_filter(job, key_filter);

    -- Bounds that are left out are the source's. Rows with no proper time would be outside any.
    wanted := bounds;
    IF NOT (isfinite(lower(bounds)) AND isfinite(upper(bounds))) THEN
        PERFORM scd2_engine.refuse_times(job, format('(%s OR %s AND %s IS NULL)', scd2_engine.time_sql(job, bounds - scd2_engine.span('4713-01-01 BC', '294000-01-01')),
                                                     (range_start IS NULL AND range_end IS NULL)::text, (job.updated_at).sql));
        SELECT scd2_engine.source_time(job, 'min', job.vars ->> 'source', c), scd2_engine.source_time(job, 'max', job.vars ->> 'source', c) INTO first, last
        FROM format('%s AND isfinite%s', scd2_engine.time_sql(job, bounds), (job.updated_at).sql) c;
        wanted := CASE WHEN first IS NULL THEN '{}' ELSE scd2_engine.widen(job,
            CASE WHEN range_start IS NOT NULL AND isfinite(lower(bounds)) THEN lower(bounds) ELSE first END,
            coalesce(nullif(upper(bounds), 'infinity'), last + interval '1 us')) END;
    END IF;
    IF only_missing THEN
        covered := scd2_engine.ranges_of(job.state -> 'covered');
        SELECT coalesce(range_agg(scd2_engine.widen(job, greatest(starts, lower(wanted)), least(ends, upper(wanted)))), '{}') INTO wanted
        FROM unnest(scd2_engine.ranges_in_utc(wanted, job.time_type) - covered) hole,
             scd2_engine.to_clock(lower(hole), job.time_type) starts, scd2_engine.to_clock(upper(hole), job.time_type) ends
        -- Coverage ends at the newest row, so the rest of that row's bucket is no hole by itself.
        WHERE CASE WHEN lower(hole) = upper(covered) AND upper(hole) = scd2_engine.to_utc(upper(wanted), job.time_type)
                   THEN scd2_engine.exists_row(job.vars ->> 'source', scd2_engine.time_sql(job, scd2_engine.span(starts, ends))) ELSE true END;
    END IF;
    batches := scd2_engine.cut_batches(job, wanted, batch, first IS NOT NULL);

    -- Where covered time is skipped, a mark stays behind any row there that is new by it.
    SELECT jsonb_object_agg(job.labels[part], scd2_engine.micros(CASE WHEN only_missing AND newest > safe
               AND scd2_engine.would_skip_rows(job, part, safe, newest, bounds - wanted) THEN safe ELSE newest END)) INTO marks
    FROM generate_subscripts(job.parts, 1) part, scd2_engine.newest_load(job, part) newest,
         greatest(scd2_engine.mark_of(job, part), scd2_engine.mark_of(job, part, 'at_first_run')) safe
    WHERE job.writes AND num_nonnulls(range_start, range_end, key_filter) = 0;
END $$;
