CREATE FUNCTION scd2_engine.stage_applied() RETURNS text IMMUTABLE RETURN $stage$
-- Folding leaves no trace. So after a range the source's events apply as well, for as long as the key's
-- new state differs from the stored one, against which they may have folded.
scd2_old_states AS (
    SELECT *, scd2_engine.carried(gone) FILTER (WHERE NOT is_source) OVER earlier IS NOT FALSE AS old_gone,
           scd2_engine.carried(ROW({state|@plain})) FILTER (WHERE NOT is_source) OVER earlier AS old_state,
           scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE NOT is_source AND NOT gone AND {tracks}) OVER same_bucket AS stored_tracked,
           bool_or(NOT is_source) OVER same_bucket AS has_stored,
           max(CASE WHEN is_complete THEN 'infinity' WHEN is_source THEN at END) OVER same_bucket AS beaten_until
    FROM (SELECT * FROM {input} WHERE at >= {window_start} UNION ALL TABLE scd2_stored_events) events
    WINDOW earlier AS (PARTITION BY {keys} ORDER BY bucket GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
           same_bucket AS (PARTITION BY {keys} ORDER BY bucket RANGE CURRENT ROW)
),
-- The states as they would be if every event applied.
scd2_new_states AS (
    SELECT *, CASE WHEN old_gone OR lag(gone, 1, true) OVER kept THEN old_gone <> lag(gone, 1, true) OVER kept
                   ELSE old_state <> lag(ROW({state|@plain})) OVER kept END
              AND (may_hide OR NOT lag(gone) OVER kept AND stored_tracked = lag(ROW({tracked|@plain})) OVER kept) IS TRUE AS applies
    FROM (SELECT *, CASE WHEN old_gone THEN {hides_when_gone} ELSE {hides_when_alive} END AS may_hide FROM scd2_old_states) events
    WHERE CASE WHEN is_source THEN merged OR may_hide OR has_stored ELSE NOT is_pruned AND (at <= beaten_until) IS NOT TRUE END
    WINDOW kept AS (PARTITION BY {keys} ORDER BY bucket, at)
),
scd2_applied AS (
    SELECT {columns}, at, gone, bucket, true AS merged, is_source, n, follows, tie, is_alone, is_complete, is_pruned
    FROM (SELECT *, scd2_engine.carried(merged) FILTER (WHERE merged OR is_source AND NOT applies)
                        OVER (PARTITION BY {keys} ORDER BY bucket, at ROWS UNBOUNDED PRECEDING) AS goes_on FROM scd2_new_states) walked
    WHERE is_source AND goes_on IS NOT FALSE
)
$stage$;
