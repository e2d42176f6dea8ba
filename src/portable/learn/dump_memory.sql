-- Remembers the instant of each dump that was merged for all keys, since a staging table that is emptied for each load
-- cannot tell which dumps there were. The head of src/strategy/dump_memory.c describes the state's member "dumps".

-- The instants that such a member holds.
CREATE FUNCTION scd2_engine.remembered_dumps(memory jsonb) RETURNS TABLE (label text, at timestamp)
LANGUAGE sql STABLE AS $$
    SELECT s.key, scd2_engine.instant_of(to_jsonb(sum((s.value -> i)::bigint) OVER (PARTITION BY s.key ORDER BY i, n)))
    FROM jsonb_each(memory -> 'sources') s,
         generate_series(0, jsonb_array_length(s.value) - 1, 2) i,
         generate_series(1, (s.value -> (i + 1))::int) n
$$;

-- Those in some ranges, as deliveries.
CREATE FUNCTION scd2_engine.remembered_deliveries(job scd2_engine.job, ranges tsmultirange)
RETURNS scd2_engine.delivery[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT ROW(r.label, b.starts, b.ends, min(r.at), max(r.at))::scd2_engine.delivery
                 FROM (SELECT * FROM scd2_engine.remembered_dumps((job.dumps).memory) WHERE ranges @> at OFFSET 0) r,
                      scd2_engine.bucket(r.at, job.time_type, job.grain) b
                 GROUP BY r.label, b.starts, b.ends);
END $$;

-- The member that a run is to go by.
CREATE FUNCTION scd2_engine.open_dump_memory(job scd2_engine.job) RETURNS jsonb STABLE
RETURN coalesce(job.state -> 'dumps',
                CASE WHEN job.is_empty THEN '{}'
                     ELSE scd2_engine.with_instant('{}', job.merged_until, 'known_from') END);

-- Whether it is certain that no run has merged a source's dump in a bucket.
CREATE FUNCTION scd2_engine.dump_is_new(job scd2_engine.job, part int, bucket tsrange) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    memory jsonb := scd2_engine.open_dump_memory(job);
BEGIN
    RETURN lower(bucket) >= scd2_engine.instant_of(memory -> 'known_from')
       AND NOT EXISTS (SELECT FROM scd2_engine.remembered_dumps(memory) r
                       WHERE r.label = (job.source).labels[part] AND bucket @> r.at);
END $$;

-- The instant from which on all merged dumps are remembered.
CREATE FUNCTION scd2_engine.dumps_known_from(job scd2_engine.job) RETURNS timestamp STABLE
RETURN scd2_engine.instant_of((job.dumps).memory -> 'known_from');

-- Instants of dumps that the target shows, from the run's start to where dumps are remembered: its events, and the last
-- bucket that was merged. A dump that changed nothing left no trace.
CREATE FUNCTION scd2_engine.guess_old_dumps(job scd2_engine.job, OUT guessed timestamp[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    form   scd2_engine.form := job.form;
    starts timestamp := lower((job.plan).ranges);
    ends   timestamp := scd2_engine.dumps_known_from(job);
    last   timestamp := (scd2_engine.bucket(ends - interval '1 us', job.time_type, job.grain)).starts;
    event  text := form.valid_from;
BEGIN
    IF (starts < last) IS NOT TRUE THEN
        RETURN;
    END IF;
    IF (job.mapping).holds_events THEN
        event := format('CASE WHEN NOT %1$s AND %2$s > %3$s AND %2$s < %4$s THEN %2$s ELSE %3$s END',
                        form.is_marker, (job.mapping).stored_time, form.valid_from, form.until);
    END IF;
    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT ARRAY(SELECT scd2_engine.instant(at)
                     FROM (SELECT {event} FROM {target} source UNION SELECT {until} FROM {target} source) events (at)
                     WHERE at > {starts} AND at < {ends})$sql$,
        'event', event, 'until', form.until, 'target', form.target,
        'starts', scd2_engine.instant_sql(starts, job.time_type), 'ends', scd2_engine.instant_sql(ends, job.time_type))
    INTO guessed;
    guessed := guessed || last;
END $$;

-- The member after the run. Under a key_filter nothing is learnt or forgotten, since the other keys stay as they were.
CREATE FUNCTION scd2_engine.remember_dumps(job scd2_engine.job) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    known_from timestamp := least(scd2_engine.dumps_known_from(job), job.merged_until);
    forgotten  tsmultirange := scd2_engine.span('-infinity', job.expired_before);
    merged     scd2_engine.delivery[];
    sources    jsonb;
BEGIN
    IF NOT (job.plan).is_filtered THEN
        forgotten := forgotten + scd2_engine.overruled_time(job);
        merged := (job.dumps).delivered;
    END IF;

    WITH instants AS (
        SELECT label, r.at
        FROM scd2_engine.remembered_dumps((job.dumps).memory) r
        LEFT JOIN (SELECT label, range_agg(tsrange(starts, ends)) AS buckets FROM unnest(merged) GROUP BY label) m
            USING (label)
        WHERE NOT forgotten @> r.at AND (m.buckets @> r.at) IS NOT TRUE
        UNION ALL
        SELECT label, at FROM unnest(merged)
    ), steps AS (
        SELECT label, at, scd2_engine.micros(at) - coalesce(lag(scd2_engine.micros(at)) OVER series, 0) AS step,
               row_number() OVER series AS n
        FROM instants
        WINDOW series AS (PARTITION BY label ORDER BY at)
    ), stretches AS (
        SELECT label, min(at) AS first, step, count(*) AS repeats
        FROM (SELECT *, n - row_number() OVER (PARTITION BY label, step ORDER BY at) AS stretch FROM steps) numbered
        GROUP BY label, step, stretch
    )
    SELECT coalesce(jsonb_object_agg(label, numbers), '{}') INTO sources
    FROM (SELECT label, jsonb_agg(number ORDER BY first, place) AS numbers
          FROM stretches, unnest(ARRAY[step, repeats]) WITH ORDINALITY pair (number, place)
          GROUP BY label) lists;

    RETURN scd2_engine.with_instant(jsonb_build_object('sources', sources),
        CASE WHEN NOT forgotten @> scd2_engine.span(job.begin_at, known_from) THEN known_from END, 'known_from');
END $$;
