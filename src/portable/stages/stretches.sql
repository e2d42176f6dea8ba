CREATE FUNCTION scd2_engine.stage_stretches() RETURNS text IMMUTABLE RETURN $stage$
-- In a first load of plain dumps most rows repeat those of the dump before, and need no sort. One aggregate
-- finds the dumps that have each distinct row, as bits, and each stretch of set bits is a version.
scd2_bits AS (
    -- The time between two dumps has no bit. Only a source that ignores snapshots can have a row there.
    SELECT array_agg(at + after ORDER BY number, after) AS edges, array_agg(is_dump::bigint << (number::int - 1) % 62 ORDER BY number, after) AS bits
    FROM unnest({instants}) WITH ORDINALITY dumps (at, number), (VALUES (interval '0', 1), ('1 us', 0)) steps (after, is_dump)
),
scd2_stretches AS (
    SELECT {keys}{tracked:, @}, 0 AS base, -- if not many_dumps
    SELECT {keys}{tracked:, @}, (width_bucket(at, {instants}) - 1) / 62 * 62 AS base, -- if many_dumps
           bit_or((SELECT bits FROM scd2_bits)[width_bucket(at, (SELECT edges FROM scd2_bits))]) AS rest, 0 AS first, 0 AS stop
    FROM {input} GROUP BY {keys}{tracked:, @}
        , base -- if many_dumps
    UNION ALL
    -- Adding the lowest set bit clears the lowest stretch, and sets the bit after it.
    SELECT {keys}{tracked:, @}, base, rest & (rest + (rest & -rest)), base + bit_count(((rest & -rest) - 1)::bit(64))::int + 1,
           base + bit_count((((rest + (rest & -rest)) & ~rest) - 1)::bit(64))::int + 1
    FROM scd2_stretches WHERE rest <> 0
),
scd2_dumped AS (
    SELECT {keys}{tracked:, @}{dump_time:, at::@type AS @}, at, gone, {bucket} AS bucket, true AS merged, true AS is_source, NULL::bigint AS n, false AS follows, tie
    FROM (SELECT *, CASE WHEN first < lag(stop) OVER chain THEN scd2_engine.first_difference(
                        to_jsonb(lag(ROW(false{tracked:, @})) OVER chain), to_jsonb(ROW(false{tracked:, @})), {compared_names}) END AS tie,
                 lead(first) OVER chain AS next_first
          FROM scd2_stretches WHERE first > 0 WINDOW chain AS (PARTITION BY {keys} ORDER BY first)) stretches,
         LATERAL (VALUES (({instants})[first], false), (CASE WHEN {deletes_missing} AND stop IS DISTINCT FROM next_first THEN ({instants})[stop] END, true)) events (at, gone)
    WHERE at IS NOT NULL
)
$stage$;
