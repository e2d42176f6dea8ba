CREATE FUNCTION scd2_engine.stage_filled() RETURNS text IMMUTABLE RETURN $stage$
-- A value that says "as before" becomes the one before it. A stored event gives its values too, but
-- where the source still has its row, only those that no source row has given, and that cannot stem from a pruned one.
scd2_filled AS (
    SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM (
        SELECT {keys}{not_partial:, @}{partial:, scd2_engine.carried(CASE WHEN NOT gone THEN @ END) FILTER (WHERE CASE WHEN is_source THEN gone OR NOT @unchanged ELSE NOT is_repeated OR NOT (is_replaced_@ OR is_doubted) END) OVER so_far AS @},
               at, gone, bucket, merged, is_source, n, follows
        FROM (
            SELECT *{inherited:, bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far AS is_replaced_@}
                    {partial_overwritten:, bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far OR may_prune AS is_replaced_@}
                    {partial_updated:, bool_or(is_source AND (gone OR NOT @unchanged)) OVER whole_key
                        OR may_prune AND at >= max(CASE WHEN is_earlier THEN at ELSE '-infinity' END) OVER whole_key AS is_replaced_@},
                   lead(is_source, 1, false) OVER so_far AND lead(ROW(at{ordered:, @})) OVER so_far = ROW(at{ordered:, @})::record AS is_repeated,
                   may_prune AND at >= {window_start} AS is_doubted,
                   CASE WHEN is_source AND lag(is_source) OVER so_far AND lag(ROW(at{ordered:, @})) OVER so_far = ROW(at{ordered:, @})::record -- if refuses_ties
                        THEN lag(ROW(gone{partial:, CASE WHEN NOT gone THEN @plain END})) OVER so_far END AS rival -- if refuses_ties
                   NULL AS rival -- if not refuses_ties
            FROM (SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM {input}
                  UNION ALL
                  SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM scd2_stored_events WHERE NOT ({prunes} AND merged AND at > {expired}) -- if not current
                  SELECT {columns}, '-infinity', gone, NULL, true, false, n, false FROM scd2_stored WHERE until = 'infinity' AND NOT {prunes} -- if current
            ) all_rows, LATERAL (SELECT {prunes} AND at > {expired}, NOT is_source AND at < {window_start}) place (may_prune, is_earlier)
            WINDOW so_far AS (PARTITION BY {keys} ORDER BY at{order}, is_source, gone DESC{tie_order} ROWS UNBOUNDED PRECEDING),
                   whole_key AS (PARTITION BY {keys})) compared
        WHERE CASE WHEN rival <> ROW(gone{partial:, CASE WHEN NOT gone THEN @plain END})::record THEN -- if refuses_ties
            scd2_engine.refuse_tie({key_text}, {tie_time}, scd2_engine.first_difference( -- if refuses_ties
                to_jsonb(rival), to_jsonb(ROW(gone{partial:, @plain})), {partial_names})) ELSE true END -- if refuses_ties
        WINDOW so_far AS (PARTITION BY {keys} ORDER BY at{order}, is_source, gone DESC{tie_order} ROWS UNBOUNDED PRECEDING)) carried
    WHERE is_source
)
$stage$;
