-- The ranges of a run that was given none, if its definition goes by marks. Otherwise days.sql finds them.

-- The buckets of one source's rows that are new by its mark, and on each day those between them.
CREATE FUNCTION scd2_engine.new_buckets(job scd2_engine.job, part int, OUT ranges tsmultirange, OUT has_nulls boolean)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_new text := scd2_engine.new_rows_sql(job, scd2_engine.mark_of(job, part),
                                            scd2_engine.span(job.begin_at, 'infinity'));
    first  timestamp;
    last   timestamp;
BEGIN
    ranges := '{}';
    has_nulls := false;
    FOR first, last IN EXECUTE format($sql$
        SELECT scd2_engine.instant(min(%1$s)), scd2_engine.instant(max(%1$s))
        FROM %2$s
        WHERE %3$s
        GROUP BY (%1$s)::date$sql$, (job.mapping).event_time, (job.source).parts[part], is_new)
    LOOP
        -- Rows without a proper time go into the earliest or the latest range, whose survey refuses them.
        has_nulls := has_nulls OR first IS NULL;
        ranges := ranges + CASE
            WHEN isfinite(first) THEN scd2_engine.whole_buckets(first, last + interval '1 us', job.time_type, job.grain)
            WHEN first = 'infinity' THEN scd2_engine.span('294000-01-01', first)
            ELSE scd2_engine.span('-infinity', '4713-01-01 BC') END;
    END LOOP;
END $$;

-- At most 64 ranges: beyond that, the narrowest stretches between them are read too.
CREATE FUNCTION scd2_engine.fewer_ranges(ranges tsmultirange) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ranges + (
        SELECT coalesce(range_agg(hole), '{}')
        FROM (SELECT hole FROM unnest(tsmultirange(range_merge(ranges)) - ranges) hole
              ORDER BY scd2_engine.micros(upper(hole))::numeric - scd2_engine.micros(lower(hole)) DESC, hole DESC
              OFFSET 63) narrow);
END $$;

-- The job's plan, with the time in which rows are new by the marks.
CREATE FUNCTION scd2_engine.plan_catch_up(job scd2_engine.job, OUT plan scd2_engine.plan) LANGUAGE plpgsql STABLE AS $$
DECLARE
    parts int := cardinality((job.source).parts);
    since timestamp;
    new   record;
BEGIN
    plan := job.plan;
    plan.is_catch_up := true;
    plan.ranges := scd2_engine.span(job.begin_at, 'infinity');
    -- Without any mark, everything is new.
    plan.sees_nulls := NOT EXISTS (SELECT FROM generate_series(1, parts) part
                                   WHERE isfinite(scd2_engine.mark_of(job, part)));
    IF plan.sees_nulls THEN
        RETURN;
    END IF;

    -- A single mark on updated_at is itself the start of the range.
    IF parts = 1 AND NOT job.options ? 'loaded_at' THEN
        since := scd2_engine.earliest_clock(scd2_engine.look_back(job, scd2_engine.mark_of(job, 1)), job.time_type);
        plan.ranges := plan.ranges * scd2_engine.whole_buckets(since, 'infinity', job.time_type, job.grain);
        RETURN;
    END IF;

    plan.ranges := '{}';
    FOR part IN 1 .. parts LOOP
        new := scd2_engine.new_buckets(job, part);
        plan.ranges := plan.ranges + new.ranges;
        plan.sees_nulls := plan.sees_nulls OR new.has_nulls;
    END LOOP;
    plan.ranges := scd2_engine.fewer_ranges(plan.ranges);
END $$;
