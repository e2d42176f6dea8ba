-- The exact catch-up: finding the days of a source that have changed since they were merged.
--
-- For each source and day, the state keeps the count of the rows that were merged, and the sum of their hashes. A
-- catch-up sums up the whole source again, and merges the days that differ. Any other run sums up its ranges. The sums
-- are taken under the snapshot of the run's write, and saved with it, so they never speak for a row that it missed.

-- Whether a definition's catch-ups compare days. Otherwise they go by marks.
CREATE FUNCTION scd2_engine.is_exact(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN job.is_replay AND NOT job.options ? 'lookback';

-- The state with something that force has settled.
CREATE FUNCTION scd2_engine.with_settled(state jsonb, kind text, value text) RETURNS jsonb STABLE
RETURN state || jsonb_build_object('settled', coalesce(state -> 'settled', '{}') || jsonb_build_object(kind, value));

-- Whether force has settled that rows without a time are skipped.
CREATE FUNCTION scd2_engine.null_times_are_settled(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN (job.state #> '{settled,null_updated_at}' = job.options -> 'updated_at') IS TRUE;

-- The days from the start of some ranges to their end.
CREATE FUNCTION scd2_engine.whole_days(job scd2_engine.job, ranges tsmultirange) RETURNS tsmultirange
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN ranges = '{}' THEN ranges
                ELSE scd2_engine.whole_buckets(lower(ranges), upper(ranges), job.time_type, 'day') END;
END $$;

-- One scan of a source: a slice for each day's rows that meet a condition. It hashes their places only if it is given
-- the witnesses to look for. The planner cannot know how few days there are, and would sort the rows.
CREATE FUNCTION scd2_engine.sum_up(job scd2_engine.job, part int, condition text, witnesses bigint[])
RETURNS TABLE (slice scd2_engine.slice, seen bigint[]) LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    places text := CASE WHEN witnesses IS NULL THEN 'NULL, NULL'
                        ELSE 'sum(place) % 4294967296, ARRAY[min(place), min(place # (1::bigint << 38)), '
                             'min(place # (2::bigint << 38)), min(place # (3::bigint << 38))]' END;
BEGIN
    IF condition IS NULL THEN
        RETURN;
    END IF;
    job.grain := 'day';
    RETURN QUERY EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT ROW(scd2_engine.instant(min(at)), scd2_engine.instant(max(at)), count(*), sum(hash) % 281474976710656,
                   count(*), false, false, {places})::scd2_engine.slice, {seen}
        FROM (SELECT {time}::{clock} AS at, {hash} AS hash, {place} AS place FROM {source} WHERE {condition}
              {hashes_once}) hashed
        GROUP BY {day}$sql$,
        'time', (job.mapping).event_time, 'clock', (job.form).clock, 'hash', scd2_engine.row_hash_sql(job),
        'place', CASE WHEN witnesses IS NULL THEN '0' ELSE scd2_engine.place_hash_sql(job) END, 'places', places,
        'seen', CASE WHEN witnesses <> '{}' THEN 'array_agg(place) FILTER (WHERE place = ANY ($1))'
                     ELSE 'NULL::bigint[]' END,
        'hashes_once', scd2_engine.only_if(witnesses IS NOT NULL, 'OFFSET 0'),
        'source', (job.source).parts[part], 'condition', condition, 'day', scd2_engine.bucket_sql(job))
    USING witnesses;
END $$;

-- Sets one source's slices of some whole days beside its rows that meet a condition. With NULL it reads no row.
CREATE FUNCTION scd2_engine.compare_part(
    job scd2_engine.job, part int, within tsmultirange, condition text, with_places boolean
) RETURNS scd2_engine.day[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    time_type regtype := job.time_type;
    all_stale boolean := NOT scd2_engine.has_own_hash(job);
    is_placed int := scd2_engine.has_own_places(job)::int;
BEGIN
    RETURN ARRAY(
        WITH old AS (
            SELECT tsrange(b.starts, b.ends) AS bounds,
                   ROW(s.first, s.last, s.rows, s.sum, s.most, s.is_stale OR all_stale, s.is_mixed,
                       s.places * is_placed, CASE is_placed WHEN 1 THEN s.lowest ELSE '{0,0,0,0}' END
                      )::scd2_engine.slice AS slice
            FROM (SELECT bytes FROM scd2_engine.stored_slices(job, part, within) WHERE is_within OFFSET 0) stored,
                 scd2_engine.decode_slice(stored.bytes) s, scd2_engine.bucket(s.first, time_type, 'day') b
        ), new AS (
            SELECT CASE WHEN isfinite((s.slice).first) THEN tsrange(b.starts, b.ends) END AS bounds, s.*
            FROM scd2_engine.sum_up(job, part, condition,
                                    CASE WHEN with_places THEN ARRAY(
                                        SELECT unnest(scd2_engine.witnesses_of((old.slice).lowest)) FROM old) END) s,
                 scd2_engine.bucket((s.slice).first, time_type, 'day') b
        )
        SELECT ROW(part, bounds, old.slice, new.slice,
                   scd2_engine.has_shrunk(old.slice, new.slice)
                   OR with_places AND scd2_engine.is_refilled(
                       old.slice, new.slice, (scd2_engine.witnesses_of((old.slice).lowest) <@ seen) IS TRUE)
                  )::scd2_engine.day
        FROM old FULL JOIN new USING (bounds)
        ORDER BY bounds);
END $$;

-- The same for all sources. With "mostly_same", places are hashed in a second scan, of the days that have changed.
CREATE FUNCTION scd2_engine.compare_days(job scd2_engine.job, within tsmultirange, condition text, mostly_same boolean)
RETURNS scd2_engine.day[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    days    scd2_engine.day[] := '{}'::scd2_engine.day[];
    own     scd2_engine.day[];
    day     scd2_engine.day;
    changed tsmultirange;
BEGIN
    FOR part IN 1 .. cardinality((job.source).parts) LOOP
        own := scd2_engine.compare_part(job, part, within, condition, with_places => NOT mostly_same);
        IF NOT mostly_same THEN
            days := days || own;
            CONTINUE;
        END IF;
        SELECT scd2_engine.fewer_ranges(coalesce(range_agg(d.bounds), '{}')) INTO changed FROM unnest(own) d
        WHERE (d.found).rows > 0
          AND ((d.found).rows = (d.merged).rows AND (d.found).sum = (d.merged).sum
               AND (d.is_lost OR (d.merged).lowest[1] <> 0)) IS NOT TRUE;
        FOREACH day IN ARRAY own LOOP
            CONTINUE WHEN day.bounds <@ changed;
            day.found.places := (day.merged).places;
            day.found.lowest := (day.merged).lowest;
            days := days || day;
        END LOOP;
        CONTINUE WHEN changed = '{}';
        own := scd2_engine.compare_part(job, part, changed, condition || ' AND ' || scd2_engine.timed_sql(job, changed),
                                        with_places => true);
        days := days || ARRAY(SELECT d FROM unnest(own) d WHERE d.bounds <@ changed);
    END LOOP;
    RETURN ARRAY(SELECT d FROM unnest(days) d ORDER BY d.part, d.bounds);
END $$;

-- The whole days whose slices a run writes anew. Another hash's sums are all marked as stale, and other places as
-- unknown.
CREATE FUNCTION scd2_engine.recorded_days(job scd2_engine.job) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN (job.plan).is_catch_up OR NOT scd2_engine.has_own_places(job)
                THEN scd2_engine.span('-infinity', 'infinity')
                ELSE scd2_engine.whole_days(job, (job.comparison).surveyed) END;
END $$;

-- Refuses a catch-up's rows without a proper time, which lie in no day. Force settles that those with none are skipped.
CREATE FUNCTION scd2_engine.vet_times(INOUT job scd2_engine.job, days scd2_engine.day[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    surveyed     tsmultirange := (job.comparison).surveyed;
    untimed      bigint;
    has_infinite boolean;
BEGIN
    SELECT sum((d.found).rows) FILTER (WHERE (d.found).first IS NULL), bool_or((d.found).first IS NOT NULL)
    INTO untimed, has_infinite FROM unnest(days) d WHERE d.bounds IS NULL;
    IF untimed > 0 AND NOT scd2_engine.null_times_are_settled(job) THEN
        IF (job.plan).force THEN
            job.state := scd2_engine.with_settled(job.state, 'null_updated_at', job.options ->> 'updated_at');
        ELSE
            PERFORM scd2_engine.refuse_times(job, scd2_engine.time_or_null_sql(job, surveyed));
        END IF;
    END IF;
    IF has_infinite THEN
        PERFORM scd2_engine.refuse_times(job, scd2_engine.timed_sql(job, surveyed));
    END IF;
EXCEPTION WHEN null_value_not_allowed THEN
    PERFORM scd2_engine.fail(SQLSTATE, SQLERRM, 'Correct the row, or leave it out with a view or a source_query. '
                                                'To skip such rows from now on, pass force => true once.');
END $$;

-- The condition for source rows in some ranges, without the rows that have no time even if the ranges have no bounds.
CREATE FUNCTION scd2_engine.timed_sql(job scd2_engine.job, ranges tsmultirange) RETURNS text STABLE
RETURN format('(%s AND %s IS NOT NULL)', scd2_engine.time_sql(job, ranges), (job.source).updated_at.sql);

-- The buckets of the days in which a source differs from what was merged.
CREATE FUNCTION scd2_engine.changed_buckets(job scd2_engine.job, days scd2_engine.day[]) RETURNS tsmultirange
LANGUAGE plpgsql STABLE AS $$
DECLARE
    pruned_from timestamp := CASE WHEN (job.plan).prune THEN (job.plan).pruned_from END;
    assumed     timestamp[] := ARRAY(SELECT scd2_engine.instant_of(job.state #> ARRAY['slices', 'assumed', label])
                                     FROM unnest((job.source).labels) label);
    changed     tsmultirange;
BEGIN
    SELECT range_agg(CASE WHEN (d.merged).first IS NULL THEN d.bounds * tsrange(assumed[d.part], NULL)
                          ELSE d.bounds END)
    INTO changed
    FROM unnest(days) d
    WHERE CASE WHEN (d.merged).first IS NULL THEN (d.found).last >= assumed[d.part]
               WHEN d.is_lost AND (d.merged).first >= pruned_from THEN true
               ELSE (d.found).rows > 0 AND (d.merged).is_stale
                    OR (d.found).rows <> (d.merged).rows OR (d.found).sum <> (d.merged).sum END;
    RETURN (SELECT coalesce(range_agg(scd2_engine.whole_buckets(lower(r), upper(r), job.time_type, job.grain)), '{}')
            FROM unnest(changed) r);
END $$;

-- The oldest of each source's dumps if it has lost rows, which may be the work of retention. That brings no rows, so a
-- day that was empty, or has other times, was loaded anew.
CREATE FUNCTION scd2_engine.cut_dumps(job scd2_engine.job, days scd2_engine.day[]) RETURNS tsmultirange
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT coalesce(range_agg(tsrange(oldest.starts, oldest.ends)), '{}')
        FROM (SELECT d.part, min((d.found).first) AS first, max((d.found).last) AS last
              FROM unnest(days) d GROUP BY d.part) extent,
             scd2_engine.bucket(extent.first, job.time_type, job.grain) oldest
        WHERE extent.last >= oldest.ends
          AND NOT scd2_engine.dump_is_new(job, extent.part, tsrange(oldest.starts, oldest.ends))
          AND EXISTS (SELECT FROM unnest(days) d
                      WHERE d.part = extent.part AND scd2_engine.has_shrunk(d.merged, d.found)
                        AND (d.merged).first >= job.begin_at
                        AND (d.merged).first < oldest.ends AND (d.merged).last >= oldest.starts
                        AND ((d.found).first IS NULL
                             OR (d.merged).rows > 0 AND (d.found).first BETWEEN (d.merged).first AND (d.merged).last)));
END $$;

-- Where the time ends, before some instant, in which the source has lost rows; or -infinity.
CREATE FUNCTION scd2_engine.end_of_losses(days scd2_engine.day[], before timestamp) RETURNS timestamp IMMUTABLE
RETURN (SELECT coalesce(max(least((d.merged).last + interval '1 us', before)), '-infinity')
        FROM unnest(days) d WHERE d.is_lost AND (d.merged).first < before);

-- A catch-up prunes from the latest among the sources' oldest rows on, and nothing if none has one. A late row in time
-- that was trimmed does not count, or it would take all that time's history.
CREATE FUNCTION scd2_engine.plan_prune(INOUT job scd2_engine.job, days scd2_engine.day[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    trimmed timestamp := scd2_engine.end_of_losses(days,
                                                   scd2_engine.instant_of(job.state #> '{slices,trimmed_before}'));
    starts  timestamp;
BEGIN
    SELECT max(greatest(oldest.first, trimmed)) INTO starts
    FROM (SELECT min((d.found).first) FROM unnest(days) d
          WHERE (d.found).last >= trimmed GROUP BY d.part) oldest (first);
    job.plan.pruned_from := coalesce(starts, 'infinity');
    IF starts IS NOT NULL THEN
        job.state := scd2_engine.with_instant(job.state #- '{slices,trimmed_before}',
                                              scd2_engine.end_of_losses(days, starts), 'slices', 'trimmed_before');
    END IF;
END $$;

-- Narrows a catch-up to the days that have changed.
CREATE FUNCTION scd2_engine.plan_changed_days(INOUT job scd2_engine.job, days scd2_engine.day[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    now    timestamp := scd2_engine.to_clock(job.clock, job.time_type);
    newest timestamp[];
BEGIN
    SELECT array_agg(coalesce(extent.last, '-infinity') ORDER BY p) INTO newest
    FROM generate_subscripts((job.source).parts, 1) p
    LEFT JOIN (SELECT d.part, max((d.found).last) FILTER (WHERE (d.found).last <= now)
               FROM unnest(days) d GROUP BY d.part) extent (part, last) ON extent.part = p;
    job.comparison.newest := newest;
    IF (job.plan).prune THEN
        job := scd2_engine.plan_prune(job, days);
    END IF;

    job.plan.ranges := (job.comparison).surveyed;
    IF job.strategy = 'dumps' THEN
        job.plan.ranges := (job.plan).ranges - scd2_engine.cut_dumps(job, days);
    END IF;
    IF scd2_engine.has_own_hash(job) THEN
        job.plan.ranges := (job.plan).ranges * scd2_engine.fewer_ranges(scd2_engine.changed_buckets(job, days));
    END IF;
END $$;

-- Sums up the source for a run of an exact definition, and gives a catch-up its ranges. The days stay out of the job,
-- which is copied for every call.
CREATE FUNCTION scd2_engine.survey_days(INOUT job scd2_engine.job, OUT days scd2_engine.day[])
LANGUAGE plpgsql STABLE AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    surveyed  tsmultirange := scd2_engine.span(job.begin_at, 'infinity');
    condition text;
BEGIN
    job.plan.is_catch_up := (job.plan).ranges IS NULL;
    surveyed := coalesce((job.plan).ranges * surveyed, surveyed);
    job.comparison.surveyed := surveyed;
    IF NOT job.state ? 'slices' THEN
        job.state := job.state || jsonb_build_object('slices', scd2_engine.first_slices(job));
    END IF;

    IF (job.plan).is_catch_up THEN
        condition := scd2_engine.time_or_null_sql(job, surveyed);
    ELSIF NOT (job.plan).is_filtered THEN
        condition := scd2_engine.time_sql(job, surveyed);
    END IF;
    days := scd2_engine.compare_days(job, scd2_engine.recorded_days(job), condition,
                                     mostly_same => (job.plan).is_catch_up AND scd2_engine.has_own_places(job));
    IF (job.plan).is_catch_up THEN
        job := scd2_engine.vet_times(job, days);
    END IF;
    days := ARRAY(SELECT d FROM unnest(days) d WHERE d.bounds IS NOT NULL);
    IF (job.plan).is_catch_up THEN
        job := scd2_engine.plan_changed_days(job, days);
    END IF;
END $$;

-- The condition that the run prunes at an instant "at" of its ranges.
CREATE FUNCTION scd2_engine.prunes_sql(job scd2_engine.job) RETURNS text STABLE
RETURN CASE WHEN (job.plan).pruned_from > '-infinity'
            THEN 'at >= ' || scd2_engine.instant_sql((job.plan).pruned_from, job.time_type)
            ELSE (job.plan).prune::text END;
