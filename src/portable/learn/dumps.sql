-- Which dumps there are: those that the source has, and those that have left it. Several sources make one dump between
-- them, unless the key says which source a row is from. Then each has a series of its own.

-- Is the role "source" in the key?
CREATE FUNCTION scd2_engine.has_own_keys(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN (job.roles ->> 'source' = ANY (job.key)) IS TRUE;

-- SQL for the series that speaks for an event's key.
CREATE FUNCTION scd2_engine.series_sql(job scd2_engine.job) RETURNS text IMMUTABLE
RETURN coalesce('k' || array_position(job.key, job.roles ->> 'source') || '::text COLLATE "default"', '''''::text');

-- Does a version say what every dump inside it held? It does not where it may have outlasted a dump that lacked its
-- key.
CREATE FUNCTION scd2_engine.dumps_can_be_recalled(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN job.deletes_missing AND (job.source).scope = '{}';

-- Do these sources make a whole dump, in the bucket that ends at an instant?
CREATE FUNCTION scd2_engine.is_whole_dump(job scd2_engine.job, labels text[], ends timestamp) RETURNS boolean IMMUTABLE
RETURN NOT EXISTS (SELECT FROM unnest((job.source).labels, (job.first_dumps).since) f (label, since)
                   WHERE f.since < ends AND f.label <> ALL (labels));

-- What the source holds in some ranges, which no key_filter narrows.
CREATE FUNCTION scd2_engine.find_deliveries(job scd2_engine.job, ranges tsmultirange)
RETURNS scd2_engine.delivery[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    deliveries scd2_engine.delivery[];
    instants   text;
BEGIN
    IF ranges = (job.plan).ranges AND (job.survey).instants IS NOT NULL THEN
        instants := format('SELECT 1 AS part, unnest(%s) AS at', (job.survey).instants);
    ELSE
        instants := scd2_engine.deliveries_sql(job, ranges);
    END IF;
    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT ARRAY(SELECT ROW($1[part], starts, ends, first, last)::scd2_engine.delivery
                     FROM (SELECT part, scd2_engine.instant(min(at)) AS first, scd2_engine.instant(max(at)) AS last
                           FROM ({instants}) instants
                           GROUP BY part, {bucket}) buckets,
                          scd2_engine.bucket(last, $2, $3))$sql$,
        'instants', instants, 'bucket', scd2_engine.bucket_sql(job))
    INTO deliveries USING (job.source).labels, job.time_type, job.grain;
    RETURN deliveries;
END $$;

-- The dumps that are remembered or guessed, and are not among those "present". Each has its bucket's end.
CREATE FUNCTION scd2_engine.missing_dumps(
    job scd2_engine.job, remembered scd2_engine.delivery[], guessed timestamp[], present scd2_engine.delivery[]
) RETURNS TABLE (series text, at timestamp, ends timestamp, recall text) LANGUAGE sql STABLE AS $$
    WITH sides AS (
        SELECT CASE WHEN scd2_engine.has_own_keys(job) THEN d.label ELSE '' END AS series, d.ends, max(d.at) AS at,
               array_agg(d.label) FILTER (WHERE d.is_present) AS now,
               coalesce(array_agg(d.label) FILTER (WHERE NOT d.is_present AND d.label = ANY ((job.source).labels)),
                        '{}') AS once,
               -- A source that has been renamed or taken off the list still made its dumps.
               scd2_engine.has_own_keys(job) OR bool_and(d.label <> ALL ((job.source).labels)) AS stands_alone
        FROM (SELECT *, true AS is_present FROM unnest(present) UNION ALL SELECT *, false FROM unnest(remembered)) d
        GROUP BY 1, d.ends
    )
    SELECT s.series, s.at, s.ends,
           CASE WHEN s.now IS NULL AND (s.stands_alone OR scd2_engine.is_whole_dump(job, s.once, s.ends)) THEN 'exact'
                ELSE 'partial' END
    FROM sides s
    WHERE s.now IS NULL OR NOT s.once <@ s.now AND NOT scd2_engine.is_whole_dump(job, s.now, s.ends)
    UNION ALL
    SELECT label, max(g.at), b.ends, 'guess'
    FROM unnest(guessed) g (at), scd2_engine.bucket(g.at, job.time_type, job.grain) b,
         unnest(CASE WHEN scd2_engine.has_own_keys(job) THEN (job.source).labels ELSE '{""}' END) label
    WHERE b.ends NOT IN (SELECT s.ends FROM sides s)
    GROUP BY label, b.ends
$$;

-- The dumps that have left the source in the time that a statement reads, as far as they can change anything. After
-- the first that is recalled, a key's new chain agrees with the stored one until the run disturbs it again.
CREATE FUNCTION scd2_engine.gone_dumps(job scd2_engine.job, read tsmultirange, OUT gone scd2_engine.gone_dump[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    pruned      tsmultirange := scd2_engine.overruled_time(job);
    recalled    tsmultirange := read * scd2_engine.span(job.expired_before, job.merged_until) - pruned;
    present     scd2_engine.delivery[] := (job.dumps).delivered;
    -- Where a doubt is no reason to refuse the run, it goes by what the target shows.
    is_lenient  boolean := (job.plan).force OR (job.plan).counts_only
                           OR scd2_engine.origin_of(job.options, 'lookback') = 'given';
    remembered  scd2_engine.delivery[];
    guessed     timestamp[];
    disturbed   tsmultirange;
    agrees_from timestamp;
    dump        record;
    recall      text;
BEGIN
    gone := '{}';
    IF recalled = '{}' THEN
        RETURN;
    END IF;
    remembered := scd2_engine.remembered_deliveries(job, recalled);
    guessed := ARRAY(SELECT at FROM unnest((job.dumps).guessed) at WHERE recalled @> at);
    IF cardinality(remembered) + cardinality(guessed) = 0 THEN
        RETURN;
    ELSIF present IS NULL OR NOT read <@ (job.plan).ranges THEN
        present := scd2_engine.find_deliveries(job, read);
    END IF;

    FOR dump IN
        SELECT m.*, lag(m.series) OVER (ORDER BY m.series, m.at) IS DISTINCT FROM m.series AS is_first
        FROM scd2_engine.missing_dumps(job, remembered, guessed, present) m
        ORDER BY m.series, m.at
    LOOP
        IF dump.is_first THEN
            SELECT coalesce(range_agg(tsrange(starts, ends)), '{}') + pruned + coalesce((job.first_dumps).revoked, '{}')
            INTO disturbed FROM unnest(present) WHERE dump.series IN ('', label);
            agrees_from := '-infinity';
        END IF;
        CONTINUE WHEN NOT disturbed && tsrange(agrees_from, dump.ends);
        recall := CASE WHEN NOT scd2_engine.dumps_can_be_recalled(job) THEN 'starts'
                       WHEN NOT is_lenient THEN dump.recall
                       WHEN dump.recall = 'partial' THEN 'starts'
                       ELSE 'exact' END;
        IF recall IN ('exact', 'guess') THEN
            agrees_from := dump.ends;
        END IF;
        gone := gone || ROW(dump.series, dump.at, recall)::scd2_engine.gone_dump;
    END LOOP;
END $$;

-- Before the survey: fills in job.first_dumps, which may add to the ranges, and what earlier runs knew.
CREATE FUNCTION scd2_engine.plan_dumps(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
BEGIN
    job.dumps.memory := scd2_engine.open_dump_memory(job);
    IF cardinality((job.source).parts) > 1 AND NOT scd2_engine.has_own_keys(job) THEN
        job := scd2_engine.plan_first_dumps(job);
    ELSE
        job.state := job.state - 'first_dumps';
    END IF;
    IF scd2_engine.dumps_can_be_recalled(job) THEN
        job.dumps.guessed := scd2_engine.guess_old_dumps(job);
    END IF;
    IF job.writes AND (job.plan).is_catch_up AND job.deletes_missing AND (job.first_dumps).since IS NOT NULL THEN
        job.state := scd2_engine.check_quiet_sources(job);
    END IF;
END $$;

-- After the survey of a run that writes: judges the dumps that it merges, and notes them in the state.
CREATE FUNCTION scd2_engine.note_dumps(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
BEGIN
    job.dumps.delivered := scd2_engine.find_deliveries(job, (job.plan).ranges);
    IF scd2_engine.origin_of(job.options, 'grain') <> 'given' THEN
        PERFORM scd2_engine.check_one_dump_a_day(job);
    END IF;
    IF job.state ? 'horizon' THEN
        job.state := job.state || jsonb_build_object('dumps', scd2_engine.remember_dumps(job));
    END IF;
END $$;
