CREATE FUNCTION scd2_engine.stage_timed() RETURNS text IMMUTABLE RETURN $stage$
-- The event, if any, that a key's present row or its absence amounts to. It must follow the key's
-- last event, and takes the place of those that leave it no room.
scd2_timed AS MATERIALIZED (
    SELECT {columns}, CASE WHEN merged THEN at ELSE 'infinity' END AS at, gone, at AS bucket, merged, true AS is_source,
           NULL::bigint AS n, false AS follows, tie, false AS is_alone, false AS is_complete, false AS is_pruned
    FROM (
        SELECT {keys|coalesce(w.@, s.@) AS @}{values:, w.@}, w.gone IS NOT FALSE AS gone, w.tie,
               CASE WHEN w.gone IS NOT FALSE AND {prunes} THEN {expired}
                    WHEN w.gone IS NOT FALSE THEN {as_of}
                    WHEN s.times IS NULL OR {prunes} THEN greatest(w.at, {expired})
                    WHEN w.at > ALL (ARRAY(SELECT t FROM unnest(s.times) t WHERE t < {as_of})) THEN greatest(w.at, {expired})
                    ELSE {as_of} END AS at,
               CASE WHEN w.gone IS FALSE THEN s.live_at IS NULL
                                              OR s.live_tracked <> ROW({tracked|w.@plain})::record -- if tracks
                                              OR true -- if not tracks
                    WHEN {prunes} THEN s.live_at IS NOT NULL
                    WHEN s.live_at IS NULL OR w.gone IS NULL AND NOT {deletes_missing} THEN false
                    WHEN w.gone IS NULL AND NOT EXISTS (SELECT FROM scd2_scopes c WHERE {scope&ARRAY[c.@] = ARRAY[s.@]}) THEN false -- if scope
                    WHEN s.live_at < {as_of} THEN true
                    WHEN {counts_only} THEN false
                    ELSE scd2_engine.warn(format('the deletion of key %s waits for a later run', scd2_engine.key_text({key_names}{keys:, s.@::text})),
                                          format('Its open version begins at %s, which is not before as_of (%s).',
                                                 s.live_at::{time_type}, {as_of}::{time_type})) END AS merged
        FROM {input} w FULL JOIN (
            SELECT {keys}, array_agg(at) || array_agg(until) FILTER (WHERE until < next_starts) AS times,
                   max(seen) FILTER (WHERE is_live) AS live_seen, -- if by_timestamp
                   max(at) FILTER (WHERE is_live) AS live_at, scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE is_live) AS live_tracked
            FROM (SELECT *, NOT gone AND ({prunes} OR until = 'infinity' AND next_starts = 'infinity') AS is_live
                  FROM scd2_stored WHERE NOT {prunes} OR at < {expired}) r
            GROUP BY {keys}
        ) s ON {keys&ARRAY[w.@] = ARRAY[s.@] AND (w.@ IS NULL) = (s.@ IS NULL)}
        WHERE CASE WHEN w.tie IS NOT NULL THEN scd2_engine.refuse_tie(scd2_engine.key_text({key_names}{keys:, w.@::text}), {tie_time}, w.tie)
                   -- The time must have moved on, or correct one in the future. -- if by_timestamp
                   WHEN NOT w.gone AND s.live_at IS NOT NULL THEN coalesce( -- if by_timestamp
                       w.seen > s.live_seen OR w.seen < s.live_seen AND s.live_seen > {seen_as_of}, w.at > s.live_at) -- if by_timestamp
                   ELSE true END
    ) judged
    WHERE CASE WHEN merged AND at >= {open_from} THEN scd2_engine.refuse_late({key_text}, at::{time_type}::text, {open_from}::{time_type}::text) ELSE true END
)
$stage$;
