-- A source event folds if it changes nothing tracked, and so does a deletion of a key that is not alive.
scd2_folded AS (
    SELECT * FROM (
        SELECT *, lag(gone, 1, true) OVER chain AS was_gone, lag(ROW({tracked|@plain})) OVER chain AS before,
               lag(ROW({departed|@plain})) OVER chain AS departed_before
        FROM {input} WINDOW chain AS (PARTITION BY {keys} ORDER BY {sequence})) events
    WHERE CASE WHEN gone THEN NOT was_gone OR NOT (is_source OR follows)
               WHEN is_source AND NOT was_gone THEN before <> ROW({tracked|@plain})::record -- if tracks
                   OR n IS NOT NULL AND departed_before <> ROW({departed|@plain})::record -- if tracks and departed
               ELSE true END
)
