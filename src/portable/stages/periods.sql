-- The stages of the strategy "periods".

-- For each stretch, the periods that may win or tie there. To list each in all the stretches that it covers would be
-- quadratic where many overlap. So a long span is cut into aligned blocks of 1, 2, 4 and so on stretches, at most two
-- of each size. Of a block's periods with the top rank only the first and the last go on, as stage_winners needs.
CREATE FUNCTION scd2_engine.stage_covers(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_spans AS MATERIALIZED (
            SELECT id, min(stretch) AS first, max(stretch) AS stop FROM scd2_edges GROUP BY id
        ),
        scd2_long_spans AS (
            SELECT id, first, stop, dense_rank() OVER (ORDER BY {keys}{source_order}) AS rank,
                   row_number() OVER (ORDER BY {keys}{source_order}, gone DESC{tie_order}) AS place,
                   generate_series(0, (ln(stop - first) / ln(2))::int) AS level
            FROM scd2_spans JOIN scd2_periods USING (id)
            WHERE stop - first > 4
        ),
        -- A span holds the blocks from "low" to before "high". The next level takes those that pair off.
        scd2_blocks AS (
            SELECT level, block, max(ARRAY[rank, -place, id]) AS first, max(ARRAY[rank, place, id]) AS last
            FROM scd2_long_spans,
                 LATERAL (SELECT ((first - 1) >> level) + 1, stop >> level) held (low, high),
                 LATERAL (VALUES (low, low), (high, high - 1)) ends (bound, block)
            WHERE low < high AND bound % 2 = 1
            GROUP BY level, block
        ),
        scd2_covers AS (
            SELECT id, generate_series(first, stop - 1) AS stretch FROM scd2_spans WHERE stop - first <= 4
            UNION ALL
            SELECT unnest((max(last))[3:] || array_remove((max(first))[3:], (max(last))[3])), stretch
            FROM (SELECT first, last, generate_series(block << level, ((block + 1) << level) - 1) AS stretch
                  FROM scd2_blocks) spread
            GROUP BY stretch
        )$sql$,
        'source_order', (job.mapping).source_order, 'tie_order', (job.mapping).tie_order);
END $$;

-- Each start and end of a key's rows begins a stretch. The rows that cover one stand in it, or else a deletion.
CREATE FUNCTION scd2_engine.stage_periods(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    expiry_edge text := '';
BEGIN
    IF (job.plan).prune AND shape.has_stored THEN
        expiry_edge := scd2_engine.render(job.slots,
            'UNION ALL SELECT {keys}, NULL, {expired_before} FROM scd2_stored WHERE starts < {expired_before}',
            'expired_before', shape.expired_before);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_periods AS MATERIALIZED (
            SELECT *, row_number() OVER () AS id
            FROM {input}
            WHERE CASE WHEN period_end < at AND NOT {counts_only} THEN scd2_engine.refuse_backward_period(
                           {key_text}, at::{time_type}::text, period_end::{time_type}::text)
                       ELSE period_end > at END
        ),
        scd2_edges AS MATERIALIZED (
            SELECT {keys}, id, edge, dense_rank() OVER (ORDER BY {keys}, edge) AS stretch
            FROM (SELECT {keys}, id, greatest(edge, {expired_before}) AS edge
                  FROM scd2_periods, LATERAL (VALUES (at), (period_end)) bounds (edge)
                  {expiry_edge}) bounds
        ),
        scd2_periods_cut AS (
            SELECT {keys|coalesce(p.@, e.@) AS @}{values:, p.@}, e.edge AS at, p.gone IS NOT FALSE AS gone,
                   e.edge AS bucket, true AS merged, true AS is_source, NULL::bigint AS n, false AS follows
            FROM (SELECT DISTINCT ON (stretch) * FROM scd2_edges WHERE edge < 'infinity' ORDER BY stretch) e
            LEFT JOIN (scd2_covers JOIN scd2_periods USING (id)) p USING (stretch)
        )$sql$,
        'input', input, 'counts_only', (job.plan).counts_only::text, 'key_text', (job.form).key_text,
        'time_type', job.time_type::text, 'expired_before', shape.expired_before, 'expiry_edge', expiry_edge);
END $$;

-- The guard "unsourced": the oldest stored version that has time before its key's first period, and not only expired.
CREATE FUNCTION scd2_engine.stage_unsourced(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_unsourced AS (
            SELECT scd2_engine.refuse_unsourced(key, starts::{time_type}::text) AS fails
            FROM (SELECT starts, {key_text} COLLATE "C" AS key
                  FROM (SELECT *, min(period_starts) OVER (PARTITION BY {keys}) AS first
                        FROM (SELECT {keys}, starts, NULL AS period_starts FROM scd2_stored
                              WHERE NOT gone AND until > {expired_before}
                              UNION ALL
                              SELECT {keys}, NULL, at FROM scd2_periods) sides) versions
                  WHERE starts IS NOT NULL AND greatest(starts, {expired_before}) < coalesce(first, 'infinity')
                  ORDER BY 1, 2 LIMIT 1) oldest
        )$sql$,
        'key_text', (job.form).key_text, 'time_type', job.time_type::text, 'expired_before', shape.expired_before);
END $$;
