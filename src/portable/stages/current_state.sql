-- The strategies "timestamp" and "check", for a source that holds only the present.

-- The condition under which "timestamp" looks at a row "w" whose key has the live version "s". Its time must have moved
-- on, or correct one in the future.
--
-- A date cannot show a second change on one day. A time that has gone back is that of a restored row if the source is
-- the whole present, but may otherwise be a stale copy. There the values decide, though not for dbt.
CREATE FUNCTION scd2_engine.has_moved_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    seen_type    regtype := (job.source).updated_at.type;
    is_plain     boolean := job.options ->> 'layout' <> 'dbt';
    doubts_older text := (is_plain AND job.deletes_missing)::text;
BEGIN
    -- In the hour that repeats, an earlier time may be the later one. A cast takes the second.
    IF is_plain AND NOT job.deletes_missing AND seen_type = 'timestamp'::regtype THEN
        doubts_older := 'w.seen::timestamptz AT TIME ZONE ''UTC'' > scd2_engine.to_utc(s.live_seen)';
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        CASE WHEN coalesce(w.seen > s.live_seen, w.at > s.live_at) THEN true
             WHEN w.seen < s.live_seen AND s.live_seen > {as_of} THEN true
             WHEN CASE WHEN coalesce(w.seen = s.live_seen, w.at = s.live_at) THEN {doubts_equal} ELSE {doubts_older} END
                 THEN {tracks} OR s.live_values <> ROW({alike|w.@plain})::record
             ELSE false END$sql$,
        'as_of', scd2_engine.instant_sql(scd2_engine.to_clock((job.plan).as_of, seen_type), seen_type),
        'doubts_equal', (is_plain AND seen_type = 'date'::regtype)::text,
        'doubts_older', doubts_older, 'tracks', job.tracks::text);
END $$;

-- The event, if any, that a key's present row "w" or its absence amounts to.
-- It must follow the last event of the stored chain "s", and takes the place of those that leave it no room.
CREATE FUNCTION scd2_engine.stage_timed(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    differs      text := 'true';
    out_of_scope text := '';
    live_seen    text := '';
    has_moved    text := '';
BEGIN
    IF job.tracks THEN
        differs := scd2_engine.render(job.slots, 's.live_values <> ROW({alike|w.@plain})::record');
    END IF;
    IF scd2_engine.has_slots(job.slots, 'scope') THEN
        out_of_scope := scd2_engine.render(job.slots, $sql$
            WHEN w.gone IS NULL AND NOT EXISTS (SELECT FROM scd2_scopes c WHERE {scope&ARRAY[c.@] = ARRAY[s.@]})
                THEN false$sql$);
    END IF;
    IF job.strategy = 'timestamp' THEN
        live_seen := 'max(seen) FILTER (WHERE is_live) AS live_seen,';
        has_moved := 'WHEN NOT w.gone AND s.live_at IS NOT NULL THEN ' || scd2_engine.has_moved_sql(job);
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        scd2_last_events AS (
            SELECT {keys}, array_agg(at) || array_agg(until) FILTER (WHERE until < next_starts) AS times, {live_seen}
                   max(at) FILTER (WHERE is_live) AS live_at,
                   scd2_engine.carried(ROW({alike|@plain})) FILTER (WHERE is_live) AS live_values
            FROM (SELECT *, NOT gone AND ({prunes} OR until = 'infinity' AND next_starts = 'infinity') AS is_live
                  FROM scd2_stored
                  WHERE NOT {prunes} OR at < {expired_before}) r
            GROUP BY {keys}
        ),
        scd2_judged AS (
            SELECT {keys|coalesce(w.@, s.@) AS @}{values:, w.@}, w.gone IS NOT FALSE AS gone, w.tie,
                   CASE WHEN w.gone IS NOT FALSE AND {prunes} THEN {expired_before}
                        WHEN w.gone IS NOT FALSE THEN {as_of}
                        WHEN s.times IS NULL OR {prunes} THEN greatest(w.at, {expired_before})
                        WHEN w.at > ALL (ARRAY(SELECT t FROM unnest(s.times) t WHERE t < {as_of}))
                            THEN greatest(w.at, {expired_before})
                        ELSE {as_of} END AS at,
                   CASE WHEN w.gone IS FALSE THEN s.live_at IS NULL OR {differs}
                        WHEN {prunes} THEN s.live_at IS NOT NULL
                        WHEN s.live_at IS NULL OR w.gone IS NULL AND NOT {deletes_missing} THEN false
                        {out_of_scope}
                        WHEN s.live_at < {as_of} THEN true
                        WHEN {counts_only} THEN false
                        ELSE scd2_engine.put_off_deletion(scd2_engine.key_text({key_names}{keys:, s.@::text}),
                            s.live_at::{time_type}::text, {as_of}::{time_type}::text) END AS merged
            FROM {input} w
            FULL JOIN scd2_last_events s ON {keys&ARRAY[w.@] = ARRAY[s.@] AND (w.@ IS NULL) = (s.@ IS NULL)}
            WHERE CASE WHEN w.tie IS NOT NULL THEN scd2_engine.refuse_tie(
                           scd2_engine.key_text({key_names}{keys:, w.@::text}), {tie_time}, w.tie)
                       {has_moved}
                       ELSE true END
        ),
        scd2_timed AS MATERIALIZED (
            SELECT {columns}, CASE WHEN merged THEN at ELSE 'infinity' END AS at, gone, at AS bucket, merged,
                   true AS is_source, NULL::bigint AS n, false AS follows,
                   tie, false AS is_alone, false AS is_complete, false AS is_pruned
            FROM scd2_judged
            WHERE CASE WHEN merged AND at >= {open_from} THEN scd2_engine.refuse_late(
                           {key_text}, at::{time_type}::text, {open_from}::{time_type}::text)
                       ELSE true END
        )$sql$,
        'input', input, 'differs', differs, 'out_of_scope', out_of_scope, 'live_seen', live_seen,
        'has_moved', has_moved, 'prunes', (job.plan).prune::text, 'deletes_missing', job.deletes_missing::text,
        'counts_only', (job.plan).counts_only::text, 'expired_before', shape.expired_before,
        'as_of', scd2_engine.instant_sql(shape.as_of, job.time_type), 'open_from', (job.form).open_from_sql,
        'time_type', job.time_type::text, 'tie_time', shape.tie_time, 'key_text', (job.form).key_text,
        'key_names', quote_literal(scd2_engine.name_list(job.key)));
END $$;
