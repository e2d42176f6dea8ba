CREATE FUNCTION scd2_engine.stage_folded() RETURNS text IMMUTABLE RETURN $stage$
-- A source event folds if it changes nothing tracked, and so does a deletion of a key that is not alive.
scd2_folded AS (
    SELECT * FROM (
        SELECT {columns}, -- if not revises
        -- With nothing stored, overwrite_cols are those of the key's last event, and update_cols wait for the next stage. -- if revises
        SELECT {keys}{not_listed:, @}{updated:, lag(@) OVER chain AS earlier_@, last_value(@) OVER chain AS final_@} -- if revises
               {overwritten:, last_value(@) OVER chain AS @}, -- if revises and not can_delete
               {overwritten:, scd2_engine.carried(@) FILTER (WHERE NOT gone) OVER chain AS @}, -- if revises and can_delete
               at, gone, bucket, is_source, n, follows, is_known, lag(gone, 1, true) OVER chain AS was_gone,
               lag(ROW({tracked|@plain})) OVER chain AS before, lag(ROW({departed|@plain})) OVER chain AS departed_before
        FROM {input} WINDOW chain AS (PARTITION BY {keys} ORDER BY {sequence} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) events
    WHERE CASE WHEN gone THEN NOT was_gone OR NOT (is_source OR follows)
               WHEN is_source AND NOT was_gone THEN before <> ROW({tracked|@plain})::record -- if tracks
                   OR n IS NOT NULL AND departed_before <> ROW({departed|@plain})::record -- if tracks and departed
                   -- A stored version that already repeats the one before it stays, since facts may point to it. -- if holds_apart
                   OR n IS NOT NULL AND n IN (SELECT n FROM scd2_stored WHERE repeats_before) -- if holds_apart
               ELSE true END
)
$stage$;
