-- Refuses dumps under which deleted keys would stay alive. The refusals are in src/sql/dumps.

-- Refuses a key with rows at two instants of one day. Only days whose rows differ in time are read again.
CREATE FUNCTION scd2_engine.check_one_dump_a_day(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    days tsmultirange;
BEGIN
    SELECT range_agg(day) INTO days
    FROM (SELECT tsrange(starts, ends) AS day FROM unnest((job.dumps).delivered)
          GROUP BY starts, ends HAVING min(first) < max(at)) spread;
    IF days IS NULL THEN
        RETURN;
    END IF;
    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT scd2_engine.refuse_two_dumps({key_text}, first::text, last::text)
        FROM (SELECT min(at) AS first, max(at) AS last, {keys}
              FROM (SELECT {keys|@source AS @}, {time} AS at FROM {source} WHERE {is_read}) dumps
              GROUP BY {bucket}, {keys}
              HAVING min(at) < max(at)
              ORDER BY first, {keys} LIMIT 1) repeated$sql$,
        'key_text', (job.form).key_text, 'time', (job.mapping).event_time, 'source', (job.source).item,
        'is_read', scd2_engine.time_sql(job, days), 'bucket', scd2_engine.bucket_sql(job));
END $$;

-- The instant of a source's latest dump, or NULL if it has delivered none.
CREATE FUNCTION scd2_engine.latest_dump(job scd2_engine.job, part int) RETURNS timestamp LANGUAGE plpgsql STABLE AS $$
DECLARE
    since timestamp := (job.first_dumps).since[part];
BEGIN
    RETURN coalesce(
        greatest(scd2_engine.source_time(job, 'max', (job.source).parts[part]),
                 (SELECT max(at) FROM scd2_engine.remembered_dumps((job.dumps).memory)
                  WHERE label = (job.source).labels[part])),
        -- Its dumps have left it, and may be any of those that were never noted.
        CASE WHEN since < 'infinity' THEN greatest(since, scd2_engine.dumps_known_from(job) - interval '1 us') END);
END $$;

-- Refuses a catch-up if a listed source has missed more than the three latest dumps, and so holds up the deletions of
-- all. Returns the state, in which force notes that this source may.
CREATE FUNCTION scd2_engine.check_quiet_sources(job scd2_engine.job, OUT state jsonb) LANGUAGE plpgsql STABLE AS $$
DECLARE
    labels text[] := (job.source).labels;
    latest timestamp[] := ARRAY(SELECT scd2_engine.latest_dump(job, i) FROM generate_subscripts(labels, 1) i);
    newest timestamp := (SELECT max(at) FROM unnest(latest) at);
    later  tsmultirange;
    missed int;
BEGIN
    state := job.state;
    FOR part IN 1 .. cardinality(labels) LOOP
        CONTINUE WHEN isfinite(latest[part]) IS NOT TRUE OR (state #> '{settled,quiet_sources}' ? labels[part]) IS TRUE;
        later := scd2_engine.span(scd2_engine.bucket_end(job, latest[part]), 'infinity');
        CONTINUE WHEN newest < lower(later);
        SELECT count(DISTINCT starts) INTO missed
        FROM unnest(scd2_engine.find_deliveries(job, later) || scd2_engine.remembered_deliveries(job, later))
        WHERE label = ANY (labels);
        IF missed > 3 THEN
            state := state || jsonb_build_object('settled',
                scd2_engine.settle_quiet_source(state -> 'settled', labels[part], missed, (job.plan).force));
        END IF;
    END LOOP;
END $$;
