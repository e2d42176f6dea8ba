CREATE FUNCTION scd2_engine.stage_winners() RETURNS text IMMUTABLE RETURN $stage$
-- One pass over the sorted rows drops those that neither win nor tie. Later stages keep this order, so a first load needs no other sort.
scd2_finalists AS (
    SELECT * FROM (
        SELECT at, {columns}, -- if not fills
        -- With nothing stored, a value that says "as before" is filled in here. -- if fills
        SELECT at, {keys}{not_partial:, @}{partial:, CASE WHEN NOT gone THEN @plain END AS given_@}, lag(at) OVER so_far AS at_before -- if fills
               {partial:, scd2_engine.carried(CASE WHEN NOT gone THEN @ END) FILTER (WHERE gone OR NOT @unchanged) OVER so_far AS @}, -- if fills
               gone, bucket, merged, lead(at) OVER so_far AS next_at, lead(bucket) OVER so_far AS next_bucket
        FROM {input} WINDOW so_far AS (PARTITION BY {keys} ORDER BY at{order}, gone DESC{tie_order}, bucket ROWS UNBOUNDED PRECEDING)) sorted
    WHERE next_bucket IS DISTINCT FROM bucket OR next_at = at
       OR at_before = at -- if fills
),
-- The last row of each bucket. Rows that tie are sorted by their values, so the first of them differs from the last if any do.
scd2_winners AS (
    SELECT {columns}, at, gone, bucket, merged, true AS is_source, NULL::bigint AS n, false AS follows,
           CASE WHEN num_nulls(rival) = 0 AND NOT gone AND rival <> ROW(gone{compared:, @plain})::record -- if refuses_ties
                THEN scd2_engine.first_difference(to_jsonb(rival), to_jsonb(ROW(gone{compared:, @plain})), {compared_names}) END AS tie, -- if refuses_ties
           NULL::text AS tie, -- if not refuses_ties
           is_alone, false AS is_complete, false AS is_pruned
    FROM (SELECT *, lag(at) OVER peers IS DISTINCT FROM at AS is_alone,
                 first_value(CASE WHEN next_at = at THEN ROW(gone{partial:, given_@}) END) OVER peers AS first_given, -- if fills
                 first_value(CASE WHEN next_at = at THEN ROW(gone{compared:, @plain}) END) OVER peers AS rival
          FROM scd2_finalists WINDOW peers AS (PARTITION BY {keys} ORDER BY at{order} RANGE CURRENT ROW)) compared
    WHERE CASE WHEN {refuses_ties} AND num_nulls(first_given) = 0 AND first_given <> ROW(gone{partial:, given_@})::record THEN -- if fills
                   scd2_engine.refuse_tie({key_text}, {tie_time}, scd2_engine.first_difference( -- if fills
                       to_jsonb(first_given), to_jsonb(ROW(gone{partial:, given_@})), {partial_names})) -- if fills
               ELSE next_bucket IS DISTINCT FROM bucket END -- if fills
    WHERE next_bucket IS DISTINCT FROM bucket -- if not fills
)
$stage$;
