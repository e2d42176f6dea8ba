CREATE FUNCTION scd2_engine.stage_periods() RETURNS text IMMUTABLE RETURN $stage$
-- Each start and end of a key's rows begins a stretch. A row stands in each one that it covers, and a deletion in the others.
scd2_periods AS MATERIALIZED (
    SELECT *, row_number() OVER () AS id FROM {input}
    WHERE CASE WHEN period_end < at AND NOT {counts_only} THEN scd2_engine.fail('data_exception',
                   format('a source row of key %s begins at %s and ends before that, at %s', {key_text}, at::{time_type}, period_end::{time_type}),
                   'Correct the row, or leave it out with a view or a source_query.')
               ELSE period_end > at END
),
scd2_edges AS MATERIALIZED (
    SELECT {keys}, id, edge, dense_rank() OVER (ORDER BY {keys}, edge) AS stretch
    FROM (SELECT {keys}, id, greatest(edge, {expired}) AS edge FROM scd2_periods, LATERAL (VALUES (at), (period_end)) bounds (edge)
          UNION ALL SELECT {keys}, NULL, {expired} FROM scd2_stored WHERE starts < {expired} -- if prunes and has_stored
    ) bounds
),
scd2_periods_cut AS (
    SELECT {keys|coalesce(p.@, e.@) AS @}{values:, p.@}, e.edge AS at, p.gone IS NOT FALSE AS gone, e.edge AS bucket, true AS merged,
           true AS is_source, NULL::bigint AS n, false AS follows
    FROM (SELECT DISTINCT ON (stretch) * FROM scd2_edges WHERE edge < 'infinity' ORDER BY stretch) e
    LEFT JOIN (SELECT *, generate_series(first, last - 1) AS stretch
               FROM scd2_periods JOIN (SELECT id, min(stretch) AS first, max(stretch) AS last FROM scd2_edges GROUP BY id) s USING (id)) p USING (stretch)
)
$stage$;
