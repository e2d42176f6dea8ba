-- The last row of each bucket, which comes first here. Rows that tie are sorted by their values, so the
-- last of them differs from the first if any do.
scd2_winners AS (
    SELECT {columns}, at, gone, bucket, merged, true AS is_source, NULL::bigint AS n, false AS follows,
           CASE WHEN next_at = at AND NOT gone AND rival <> ROW(gone{compared:, @plain})::record -- if refuses_ties
                THEN scd2_engine.first_difference(to_jsonb(rival), to_jsonb(ROW(gone{compared:, @plain})), {compared_names}) END AS tie, -- if refuses_ties
           NULL::text AS tie, -- if not refuses_ties
           next_at IS DISTINCT FROM at AS is_alone, false AS is_complete, false AS is_pruned
    FROM (SELECT *, lag(bucket) OVER peers AS before, lead(at) OVER peers AS next_at, last_value(ROW(gone{compared:, @plain})) OVER peers AS rival
          FROM (SELECT *, rank() OVER (PARTITION BY {keys}, bucket ORDER BY at DESC) AS rank -- if has_buckets
          FROM (SELECT {columns}, at, gone, bucket, merged FROM {input} ORDER BY {keys}, bucket{time_order}{order_reversed}, gone{tie_order_reversed}) sorted
          ) ranked WHERE rank <= 1 -- if has_buckets
          WINDOW peers AS (PARTITION BY {keys} ORDER BY bucket{time_order}{order_reversed} RANGE CURRENT ROW)) latest
    WHERE before IS DISTINCT FROM bucket
)
