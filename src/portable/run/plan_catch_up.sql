-- The buckets of the rows that are new by the marks, and on each day those between them.
CREATE FUNCTION scd2_engine.plan_catch_up(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    everything tsmultirange := scd2_engine.span(job.begin_at, 'infinity');
    first      timestamp;
    last       timestamp;
BEGIN
    job.is_catch_up := true;
    job.sees_nulls := NOT EXISTS (SELECT FROM generate_subscripts(job.parts, 1) part WHERE isfinite(scd2_engine.mark_of(job, part)));
    job.ranges := everything;
    IF job.sees_nulls THEN
        RETURN;
    ELSIF cardinality(job.parts) = 1 AND NOT job.options ? 'loaded_at' THEN
        first := (scd2_engine.mark_of(job, 1) AT TIME ZONE 'UTC' - coalesce(job.options ->> 'lookback', '1 day')::interval) AT TIME ZONE 'UTC';
        job.ranges := everything * scd2_engine.widen(job, scd2_engine.earliest_clock(first, job.time_type), 'infinity');
        RETURN;
    END IF;
    job.ranges := '{}';
    FOR part IN 1 .. cardinality(job.parts) LOOP
        FOR first, last IN EXECUTE format('SELECT scd2_engine.instant(min(%1$s)), scd2_engine.instant(max(%1$s)) FROM %2$s WHERE %3$s GROUP BY (%1$s)::date',
            job.vars ->> 'time', job.parts[part], scd2_engine.new_rows_sql(job, scd2_engine.mark_of(job, part), everything))
        LOOP
            -- Rows without a proper time go into the earliest or the latest range, whose survey refuses them.
            job.sees_nulls := job.sees_nulls OR first IS NULL;
            job.ranges := job.ranges + CASE WHEN first = 'infinity' THEN scd2_engine.span('294000-01-01', first)
                                            WHEN isfinite(first) THEN scd2_engine.widen(job, first, last + interval '1 us')
                                            ELSE scd2_engine.span('-infinity', '4713-01-01 BC') END;
        END LOOP;
    END LOOP;
    -- Beyond 64 ranges, the narrowest stretches between them are read too.
    job.ranges := job.ranges + coalesce((
        SELECT range_agg(hole) FROM (SELECT hole FROM unnest(tsmultirange(range_merge(job.ranges)) - job.ranges) hole
                                     ORDER BY scd2_engine.micros(upper(hole))::numeric - scd2_engine.micros(lower(hole)) DESC, hole DESC OFFSET 63) narrow), '{}');
END $$;
