-- The last row of each bucket. Rows that tie are sorted by their values, so the first of them differs from the last if any do.
scd2_winners AS (
    SELECT {columns}, at, gone, bucket, merged, is_source, n, follows,
           CASE WHEN NOT gone AND rival <> ROW(gone{compared:, @plain})::record -- if refuses_ties
                THEN scd2_engine.first_difference(to_jsonb(rival), to_jsonb(ROW(gone{compared:, @plain})), {compared_names}) END AS tie, -- if refuses_ties
           NULL::text AS tie, -- if not refuses_ties
           before IS DISTINCT FROM at AS is_alone, false AS is_complete, false AS is_pruned
    FROM (SELECT *, lead(bucket) OVER peers AS next_bucket, lag(at) OVER peers AS before,
                 first_value(ROW(gone{compared:, @plain})) OVER peers AS rival
          FROM (SELECT * FROM {input} ORDER BY {keys}, at{order}, gone DESC{tie_order}) sorted
          WINDOW peers AS (PARTITION BY {keys} ORDER BY at{order} RANGE CURRENT ROW)) ranked
    WHERE next_bucket IS DISTINCT FROM bucket
)
