-- The stages that choose one source row for each key and bucket. From here on an event also has:
--
--   tie           a column in which the rows that tie for it differ     is_complete   it is in a complete dump
--   is_alone      no other source row has its instant                   is_pruned     it is stored, and goes

-- One pass over the sorted rows drops those that neither win nor tie. Later stages keep this order, so a first load
-- needs no other sort. With nothing stored, a value that says "as before" is filled in on the way.
CREATE FUNCTION scd2_engine.stage_finalists(job scd2_engine.job, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    ordering text := format('at%s, gone DESC%s, bucket', (job.mapping).source_order, (job.mapping).tie_order);
BEGIN
    IF scd2_engine.fills_early(job) THEN
        RETURN scd2_engine.render(job.slots, $sql$
            scd2_finalists AS (
                SELECT * FROM (
                    SELECT at, {keys}{not_partial:, @}{partial:, CASE WHEN NOT gone THEN @plain END AS given_@},
                           lag(at) OVER so_far AS at_before
                           {partial:, scd2_engine.carried(CASE WHEN NOT gone THEN @ END)
                                          FILTER (WHERE gone OR NOT @unchanged) OVER so_far AS @},
                           gone, bucket, merged,
                           lead(at) OVER so_far AS next_at, lead(bucket) OVER so_far AS next_bucket
                    FROM {input}
                    WINDOW so_far AS (PARTITION BY {keys} ORDER BY {order} ROWS UNBOUNDED PRECEDING)) sorted
                WHERE next_bucket IS DISTINCT FROM bucket OR next_at = at OR at_before = at
            )$sql$,
            'input', input, 'order', ordering);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_finalists AS (
            SELECT * FROM (
                SELECT at, {columns}, gone, bucket, merged,
                       lead(at) OVER so_far AS next_at, lead(bucket) OVER so_far AS next_bucket
                FROM {input}
                WINDOW so_far AS (PARTITION BY {keys} ORDER BY {order} ROWS UNBOUNDED PRECEDING)) sorted
            WHERE next_bucket IS DISTINCT FROM bucket OR next_at = at
        )$sql$,
        'input', input, 'order', ordering);
END $$;

-- The last row of each bucket. Rows that tie are sorted by their values, so the first differs from the last if any do.
CREATE FUNCTION scd2_engine.stage_winners(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    tie         text := 'NULL::text';
    wins        text := 'next_bucket IS DISTINCT FROM bucket';
    first_given text := '';
BEGIN
    IF shape.refuses_ties THEN
        tie := scd2_engine.render(job.slots, $sql$
            CASE WHEN num_nulls(rival) = 0 AND NOT gone AND rival <> ROW(gone{compared:, @plain})::record
                 THEN scd2_engine.first_difference(to_jsonb(rival), to_jsonb(ROW(gone{compared:, @plain})), {culprits})
            END$sql$,
            'culprits', scd2_engine.culprits_sql(job.slots, 'compared'));
    END IF;
    -- A row that loses still hands its partial values on, so a tie in those counts anywhere in the bucket.
    IF shape.refuses_ties AND scd2_engine.fills_early(job) THEN
        first_given := scd2_engine.render(job.slots,
            'first_value(CASE WHEN next_at = at THEN ROW(gone{partial:, given_@}) END) OVER peers AS first_given,');
        wins := scd2_engine.render(job.slots, $sql$
            CASE WHEN num_nulls(first_given) = 0 AND first_given <> ROW(gone{partial:, given_@})::record
                 THEN scd2_engine.refuse_tie({key_text}, {tie_time}, scd2_engine.first_difference(
                          to_jsonb(first_given), to_jsonb(ROW(gone{partial:, given_@})), {culprits}))
                 ELSE {wins} END$sql$,
            'key_text', (job.form).key_text, 'tie_time', shape.tie_time, 'wins', wins,
            'culprits', scd2_engine.culprits_sql(job.slots, 'partial'));
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        scd2_winners AS (
            SELECT {columns}, at, gone, bucket, merged, true AS is_source, NULL::bigint AS n, false AS follows,
                   {tie} AS tie, is_alone, false AS is_complete, false AS is_pruned
            FROM (SELECT *, lag(at) OVER peers IS DISTINCT FROM at AS is_alone, {first_given}
                         first_value(CASE WHEN next_at = at THEN ROW(gone{compared:, @plain}) END) OVER peers AS rival
                  FROM scd2_finalists
                  WINDOW peers AS (PARTITION BY {keys} ORDER BY at{source_order} RANGE CURRENT ROW)) compared
            WHERE {wins}
        )$sql$,
        'tie', tie, 'first_given', first_given, 'wins', wins, 'source_order', (job.mapping).source_order);
END $$;
