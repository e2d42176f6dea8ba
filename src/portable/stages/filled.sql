CREATE FUNCTION scd2_engine.stage_filled() RETURNS text IMMUTABLE RETURN $stage$
-- A value that says "as before" becomes the one before it. A stored event gives its values too, but
-- where the source still has its row, only those that no source row has given, and that cannot stem from a pruned one.
--
-- The heir is a key's first stored row, if it begins no later than the bucket at the limit of expiry. It may be all
-- that is left of the versions that it inherited from. So under a prune its values are a seed, which comes before all
-- rows, as long as its bucket has one. An heir that began in expired time is also recalled at the limit, since rows
-- before that cannot change what it hands on.
scd2_givers AS NOT MATERIALIZED (
    SELECT {columns}, at, gone, bucket, merged, is_source, n, follows, false AS is_heir, NULL::{clock} AS heir_until, 'event' AS part FROM {input}
    UNION ALL
    SELECT {columns}, '-infinity', gone, NULL, true, false, n, false, false, NULL, 'event' FROM scd2_stored WHERE until = 'infinity' AND NOT {prunes} -- if current
    SELECT {columns}, at, gone, bucket, merged, false, n, follows, false, NULL, 'event' FROM scd2_stored_events WHERE NOT ({prunes} AND merged) -- if not current and not has_expired
    SELECT {columns}, CASE part WHEN 'seed' THEN '-infinity' WHEN 'recalled' THEN {expired} ELSE at END, -- if not current and has_expired
           gone AND part = 'event', bucket, merged, false, n, follows, is_heir, next_at, part -- if not current and has_expired
    FROM (SELECT *, lead(at, 1, 'infinity') OVER chain AS next_at, -- if not current and has_expired
                 row_number() OVER chain = 1 AND bucket <= (SELECT {bucket} FROM (SELECT {expired} AS at) edge) AS is_heir -- if not current and has_expired
          FROM scd2_stored_events WINDOW chain AS (PARTITION BY {keys} ORDER BY at)) stored, -- if not current and has_expired
         LATERAL (VALUES ('event', NOT ({prunes} AND merged)), ('seed', is_heir AND {prunes} AND merged), -- if not current and has_expired
                         ('recalled', is_heir AND at < {expired})) parts (part, is_played) -- if not current and has_expired
    WHERE is_played -- if not current and has_expired
),
scd2_filled AS (
    SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM (
        SELECT {keys}{not_partial:, @}{partial:, scd2_engine.carried(CASE WHEN NOT gone THEN @ END) FILTER (WHERE CASE WHEN is_source THEN gone OR NOT @unchanged ELSE NOT is_repeated OR NOT (is_replaced_@ OR is_doubted) END) OVER so_far AS @},
               at, gone, bucket, merged, is_source, n, follows
        FROM (
            SELECT *{inherited:, bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far AND part <> 'recalled' OR is_void AS is_replaced_@}
                    {partial_overwritten:, bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far OR may_prune OR is_void OR part = 'recalled' AS is_replaced_@}
                    {partial_updated:, CASE WHEN is_heir THEN is_void OR part = 'recalled' OR bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far
                        OR bool_or(is_source AND NOT (gone OR @unchanged) AND is_in_heir AND ROW(@)::record *= ROW(heir_@)::record) OVER whole_key
                        ELSE bool_or(is_source AND (gone OR NOT @unchanged)) OVER whole_key
                        OR may_prune AND at >= max(CASE WHEN is_earlier THEN at ELSE '-infinity' END) OVER whole_key END AS is_replaced_@},
                   part <> 'event' OR lead(is_source, 1, false) OVER so_far AND lead(ROW(at{ordered:, @})) OVER so_far = ROW(at{ordered:, @})::record AS is_repeated,
                   may_prune AND at >= {window_start} AS is_doubted,
                   CASE WHEN is_source AND lag(is_source) OVER so_far AND lag(ROW(at{ordered:, @})) OVER so_far = ROW(at{ordered:, @})::record -- if refuses_ties
                        THEN lag(ROW(gone{partial:, CASE WHEN NOT gone THEN @plain END})) OVER so_far END AS rival -- if refuses_ties
                   NULL AS rival -- if not refuses_ties
            FROM (SELECT *, false AS is_void, false AS is_in_heir{partial_updated:, @ AS heir_@} FROM scd2_givers -- if not has_expired
            FROM (SELECT *, part = 'seed' AND (min(bucket) FILTER (WHERE is_source AND at >= {expired}) OVER whole_key = bucket) IS NOT TRUE AS is_void, -- if has_expired
                         at < max(heir_until) FILTER (WHERE is_heir) OVER whole_key -- if has_expired
                             AND {tracked&(ROW(@plain)::record = scd2_engine.carried(ROW(@plain)) FILTER (WHERE is_heir) OVER whole_key OR true = ANY (ARRAY[@unchanged]::boolean[]))} AS is_in_heir -- if has_expired
                         {partial_updated:, scd2_engine.carried(@) FILTER (WHERE is_heir) OVER whole_key AS heir_@} -- if has_expired
                  FROM scd2_givers WINDOW whole_key AS (PARTITION BY {keys}) -- if has_expired
            ) all_rows, LATERAL (SELECT {prunes} AND at > {expired} AND NOT is_heir, NOT is_source AND at < {window_start}) place (may_prune, is_earlier)
            WINDOW so_far AS (PARTITION BY {keys} ORDER BY at, part = 'event'{order}, is_source, gone DESC{tie_order} ROWS UNBOUNDED PRECEDING),
                   whole_key AS (PARTITION BY {keys})) compared
        WHERE CASE WHEN at >= {expired} AND rival <> ROW(gone{partial:, CASE WHEN NOT gone THEN @plain END})::record THEN -- if refuses_ties
            scd2_engine.refuse_tie({key_text}, {tie_time}, scd2_engine.first_difference( -- if refuses_ties
                to_jsonb(rival), to_jsonb(ROW(gone{partial:, @plain})), {partial_names})) ELSE true END -- if refuses_ties
        WINDOW so_far AS (PARTITION BY {keys} ORDER BY at, part = 'event'{order}, is_source, gone DESC{tie_order} ROWS UNBOUNDED PRECEDING)) carried
    WHERE is_source
)
$stage$;
