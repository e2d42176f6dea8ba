-- Notes in the state which rows of each day a run merges.

-- The time in which a prune says what the history is to be.
CREATE FUNCTION scd2_engine.overruled_time(job scd2_engine.job) RETURNS tsmultirange STABLE
RETURN CASE WHEN (job.plan).prune THEN (job.plan).ranges - coalesce((job.first_dumps).mended, '{}') ELSE '{}' END
     * scd2_engine.span((job.plan).pruned_from, 'infinity');

-- Whether a day's rows that have left were those of a dump which the run replaces. "dump_grain" is NULL for a log.
CREATE FUNCTION scd2_engine.is_redumped(plan scd2_engine.plan, day scd2_engine.day, time_type regtype, dump_grain text)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    old scd2_engine.slice := day.merged;
BEGIN
    RETURN (plan.ranges @> tsrange(old.first, old.last, '[]')
            AND (scd2_engine.bucket((day.found).first, time_type, dump_grain)).starts <= old.first
            AND (scd2_engine.bucket((day.found).last, time_type, dump_grain)).ends > old.last) IS TRUE;
END $$;

-- The slice of a day that has lost rows, once all that it holds is merged.
CREATE FUNCTION scd2_engine.thinned_slice(INOUT old scd2_engine.slice, found_now scd2_engine.slice, writes boolean)
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF found_now.rows <> old.rows OR found_now.sum <> old.sum THEN
        old.is_mixed := old.is_mixed OR writes;
        old.places := CASE WHEN old.most > found_now.rows THEN old.places ELSE 0 END;
        old.most := greatest(old.most, found_now.rows + 1);
        old.first := least(old.first, found_now.first);
        old.last := greatest(old.last, found_now.last);
    END IF;
    old.rows := coalesce(found_now.rows, 0);
    old.sum := coalesce(found_now.sum, 0);
    old.is_stale := false;
END $$;

-- One source's slices after the run, as bytes: if it writes any row, and if it does not.
CREATE FUNCTION scd2_engine.next_slices(
    job scd2_engine.job, days scd2_engine.day[], part int, OUT if_written bytea[], OUT if_idle bytea[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan       scd2_engine.plan := job.plan;
    surveyed   tsmultirange := (job.comparison).surveyed;
    pruned     tsmultirange := scd2_engine.overruled_time(job);
    dump_grain text := CASE job.strategy WHEN 'dumps' THEN job.grain END;
    day        scd2_engine.day;
    old        scd2_engine.slice;
    new        scd2_engine.slice;
    idle       scd2_engine.slice;
    written    scd2_engine.slice;
    times      tsrange;
BEGIN
    FOREACH day IN ARRAY days LOOP
        CONTINUE WHEN day.part <> part;
        old := day.merged;
        new := day.found;
        times := tsrange(old.first, old.last, '[]');
        written := NULL;
        -- A new day of which only some rows are merged. A prune must find it if they leave.
        IF plan.is_filtered AND old.first IS NULL THEN
            new.is_stale := true;
            if_written := if_written || scd2_engine.encode_slice(new);
            CONTINUE;
        -- Rows in time that has expired since are not missed.
        ELSIF NOT plan.is_filtered AND (old.first IS NULL OR plan.is_catch_up AND old.first < job.begin_at) THEN
            idle := new;
        ELSIF NOT plan.is_filtered AND surveyed @> times THEN
            IF NOT day.is_lost OR pruned @> times OR scd2_engine.is_redumped(plan, day, job.time_type, dump_grain) THEN
                idle := new;
            ELSE
                idle := scd2_engine.thinned_slice(old, new, writes => false);
                written := scd2_engine.thinned_slice(old, new, writes => true);
            END IF;
        ELSIF NOT plan.is_filtered AND NOT surveyed && times AND new.rows > 0 THEN
            idle := ROW(least(old.first, new.first), greatest(old.last, new.last), old.rows + new.rows,
                        (old.sum + new.sum) % 281474976710656, old.most + new.rows, old.is_stale, old.is_mixed,
                        CASE old.places WHEN 0 THEN 0 ELSE (old.places + new.places) % 4294967296 END, old.lowest);
        ELSE
            -- Only some of its rows are merged. If those change back, the old sum would hide that.
            idle := old;
            written := old;
            written.is_stale := old.is_stale OR plan.ranges && times;
            -- Versions may begin there for rows that were not counted.
            written.is_mixed := old.is_mixed OR plan.is_filtered AND plan.ranges && day.bounds;
        END IF;

        CONTINUE WHEN idle.first IS NULL;
        if_idle := if_idle || scd2_engine.encode_slice(idle);
        if_written := if_written || CASE WHEN written.first IS NULL THEN if_idle[cardinality(if_idle)]
                                         ELSE scd2_engine.encode_slice(written) END;
    END LOOP;
END $$;

-- Puts the days into job.state as a run that writes leaves them, and into job.comparison as one that does not.
CREATE FUNCTION scd2_engine.record_days(INOUT job scd2_engine.job, days scd2_engine.day[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan    scd2_engine.plan := job.plan;
    within  tsmultirange := scd2_engine.recorded_days(job);
    head    jsonb := (job.state -> 'slices') - '{days,top}'::text[] || jsonb_build_object(
                         'hash', scd2_engine.hash_name(), 'placed_by', scd2_engine.places_signature(job));
    written jsonb := coalesce(job.state #> '{slices,days}', '{}');
    idle    jsonb := written;
    next    record;
    label   text;
BEGIN
    FOR part IN 1 .. cardinality((job.source).parts) LOOP
        label := (job.source).labels[part];
        next := scd2_engine.next_slices(job, days, part);
        written := written || jsonb_build_object(label, scd2_engine.slices_text(job, part, within, next.if_written));
        idle := idle || jsonb_build_object(label,
            CASE WHEN next.if_idle IS NOT DISTINCT FROM next.if_written THEN written ->> label
                 ELSE scd2_engine.slices_text(job, part, within, next.if_idle) END);
    END LOOP;
    IF NOT plan.is_filtered AND (plan.is_catch_up OR plan.full_refresh) THEN
        head := head - 'assumed';
    END IF;
    head := head || jsonb_strip_nulls(jsonb_build_object('top', scd2_engine.next_top_rank(job, written)));
    job.state := job.state || jsonb_build_object('slices', head || jsonb_build_object('days', written));
    IF idle <> written THEN
        job.comparison.if_idle := head || jsonb_build_object('days', idle);
    END IF;
END $$;

-- A run on a range may take values from rows outside it that no run has merged. If those change back, the old sums
-- would hide that. So for a run that writes, this marks the days as stale that it reads and that have changed.
CREATE FUNCTION scd2_engine.distrust_days_read(INOUT job scd2_engine.job, widens boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    wide_if text := scd2_engine.wide_if(job);
    outside tsmultirange;
    day     scd2_engine.day;
    slices  bytea[];
BEGIN
    IF (job.plan).is_catch_up OR NOT (wide_if IS NULL OR widens AND wide_if <> 'false') THEN
        RETURN;
    END IF;
    outside := scd2_engine.whole_days(job,
        scd2_engine.time_to_read(job, is_wide => true) * scd2_engine.span(job.begin_at, job.merged_until)
        - (job.plan).ranges);
    IF outside = '{}' THEN
        RETURN;
    END IF;
    job.comparison.if_idle := coalesce((job.comparison).if_idle, job.state -> 'slices');
    FOR part IN 1 .. cardinality((job.source).parts) LOOP
        slices := '{}';
        FOREACH day IN ARRAY scd2_engine.compare_part(job, part, outside, scd2_engine.timed_sql(job, outside), false)
        LOOP
            CONTINUE WHEN (day.merged).first IS NULL;
            day.merged.is_stale := (day.merged).is_stale OR coalesce((day.found).rows, 0) <> (day.merged).rows
                                   OR coalesce((day.found).sum, 0) <> (day.merged).sum;
            slices := slices || scd2_engine.encode_slice(day.merged);
        END LOOP;
        job.state := jsonb_set(job.state, ARRAY['slices', 'days', (job.source).labels[part]],
                               to_jsonb(scd2_engine.slices_text(job, part, outside, slices)));
    END LOOP;
END $$;
