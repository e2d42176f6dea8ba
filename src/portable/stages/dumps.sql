-- The stages of the strategy "dumps".

-- A query for the instants at which each source has rows in some ranges, with the scopes that they have there.
CREATE FUNCTION scd2_engine.deliveries_sql(job scd2_engine.job, ranges tsmultirange) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    parts      text[] := (job.source).parts;
    deliveries text[];
BEGIN
    FOR part IN 1 .. cardinality(parts) LOOP
        deliveries[part] := scd2_engine.render(job.slots, $sql$
            SELECT DISTINCT {part}::bigint AS part, {time}::{clock} AS at{scope:, @source AS @}
            FROM {source}
            WHERE {is_read} AND isfinite{updated_at}$sql$,
            'part', part::text, 'time', (job.mapping).event_time, 'clock', (job.form).clock, 'source', parts[part],
            'is_read', scd2_engine.time_sql(job, ranges), 'updated_at', (job.source).updated_at.sql);
    END LOOP;
    RETURN array_to_string(deliveries, ' UNION ALL ');
END $$;

-- The dumps in some ranges, which no key_filter narrows. scd2_deliveries has the rows of that query, and scd2_dumps the
-- complete dumps of each series: those from which no source is missing that has delivered before.
CREATE FUNCTION scd2_engine.stage_dumps(job scd2_engine.job, ranges tsmultirange) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_complete text := 'true';
BEGIN
    IF (job.first_dumps).since IS NOT NULL THEN
        is_complete := format($sql$
            array_agg(DISTINCT part) @> ARRAY(SELECT part FROM unnest(ARRAY[%s]) WITH ORDINALITY f (since, part)
                                              WHERE since <= max(at))$sql$,
            (SELECT string_agg(scd2_engine.instant_sql(b.starts, job.time_type), ', ')
             FROM unnest((job.first_dumps).since) at, scd2_engine.bucket(at, job.time_type, job.grain) b));
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        scd2_deliveries AS MATERIALIZED (
            SELECT *, {series} AS series, {bucket} AS bucket FROM ({deliveries}) instants
        ),
        scd2_dumps AS MATERIALIZED (
            SELECT series, bucket, max(at) AS at FROM scd2_deliveries GROUP BY series, bucket HAVING {is_complete}
        )$sql$,
        'bucket', scd2_engine.bucket_sql(job), 'deliveries', scd2_engine.deliveries_sql(job, ranges),
        'series', CASE WHEN scd2_engine.has_own_keys(job) THEN format('(%L::text[])[part]', (job.source).labels)
                       ELSE scd2_engine.series_sql(job) END,
        'is_complete', is_complete);
END $$;

-- The condition that an event lies in a complete dump of its key's series.
CREATE FUNCTION scd2_engine.is_dumped_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF scd2_engine.has_own_keys(job) THEN
        RETURN format('((%s, bucket) IN (SELECT series, bucket FROM scd2_dumps)) IS TRUE', scd2_engine.series_sql(job));
    END IF;
    RETURN 'bucket IN (SELECT bucket FROM scd2_dumps)';
END $$;

-- A key that a complete dump lacks is deleted there.
CREATE FUNCTION scd2_engine.stage_dumped(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    join_dumps text := 'CROSS JOIN scd2_dumps';
    absences   text := '';
BEGIN
    IF scd2_engine.has_slots(job.slots, 'scope') THEN
        join_dumps := scd2_engine.render(job.slots, $sql$
            JOIN (SELECT DISTINCT {scope|@ AS scope_@}, scd2_dumps.*
                  FROM scd2_deliveries JOIN scd2_dumps USING (series, bucket)) d
                ON {scope&ARRAY[@] = ARRAY[scope_@]}$sql$);
    END IF;
    IF job.deletes_missing THEN
        absences := scd2_engine.render(job.slots, $sql$
            UNION ALL
            SELECT {keys}{values:, NULL::@type}, at, true, bucket, {merged}, true, NULL, false,
                   NULL, false, false, false, true
            FROM (SELECT {keys} FROM {input} UNION SELECT {keys} FROM scd2_stored) k
            {join_dumps}
            WHERE series = {series}$sql$,
            'merged', shape.merged, 'input', input, 'join_dumps', join_dumps, 'series', scd2_engine.series_sql(job));
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_dumped AS (
            SELECT DISTINCT ON ({keys}, bucket) {columns}, at, gone, bucket, merged, is_source, n, follows,
                   tie, is_alone, {is_dumped} AS is_complete, is_pruned
            FROM (SELECT *, false AS is_absent FROM {input} {absences}) events
            ORDER BY {keys}, bucket, is_absent
        )$sql$,
        'input', input, 'absences', absences, 'is_dumped', scd2_engine.is_dumped_sql(job));
END $$;

-- Does the work of the winners and of stage_dumped in a first load of plain dumps, where most rows repeat those of the
-- dump before and need no sort. One aggregate finds the dumps that have each distinct row, as bits, 62 to a word. Each
-- stretch of set bits is a version.
CREATE FUNCTION scd2_engine.stage_stretches(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    instants text := (job.survey).instants;
    is_long  boolean := regexp_count(instants, ',') >= 62;
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        -- The time between two dumps has no bit. Only a source that ignores snapshots can have a row there.
        scd2_bits AS (
            SELECT array_agg(at + after ORDER BY number, after) AS edges,
                   array_agg(is_dump::bigint << (number::int - 1) % 62 ORDER BY number, after) AS bits
            FROM unnest({instants}) WITH ORDINALITY dumps (at, number),
                 (VALUES (interval '0', 1), ('1 us', 0)) steps (after, is_dump)
        ),
        scd2_stretches AS (
            SELECT {keys}{tracked:, @}, {base} AS base,
                   bit_or((SELECT bits FROM scd2_bits)[width_bucket(at, (SELECT edges FROM scd2_bits))]) AS rest,
                   0 AS first, 0 AS stop
            FROM {input}
            GROUP BY {keys}{tracked:, @}{by_base}
            UNION ALL
            -- Adding the lowest set bit clears the lowest stretch, and sets the bit after it.
            SELECT {keys}{tracked:, @}, base, rest & (rest + (rest & -rest)),
                   base + bit_count(((rest & -rest) - 1)::bit(64))::int + 1,
                   base + bit_count((((rest + (rest & -rest)) & ~rest) - 1)::bit(64))::int + 1
            FROM scd2_stretches
            WHERE rest <> 0
        ),
        scd2_dumped AS (
            SELECT {keys}{tracked:, @}{dump_time:, at::@type AS @}, at, gone, {bucket} AS bucket, true AS merged,
                   true AS is_source, NULL::bigint AS n, false AS follows, tie
            FROM (SELECT *, lead(first) OVER chain AS next_first,
                         CASE WHEN first < lag(stop) OVER chain THEN scd2_engine.first_difference(
                             to_jsonb(lag(ROW(false{tracked:, @})) OVER chain), to_jsonb(ROW(false{tracked:, @})),
                             {culprits}) END AS tie
                  FROM scd2_stretches
                  WHERE first > 0
                  WINDOW chain AS (PARTITION BY {keys} ORDER BY first)) stretches,
                 LATERAL (VALUES (({instants})[first], false),
                                 (CASE WHEN {deletes_missing} AND stop IS DISTINCT FROM next_first
                                       THEN ({instants})[stop] END, true)) events (at, gone)
            WHERE at IS NOT NULL
        )$sql$,
        'input', input, 'instants', instants, 'bucket', shape.bucket, 'deletes_missing', job.deletes_missing::text,
        'base', CASE WHEN is_long THEN format('(width_bucket(at, %s) - 1) / 62 * 62', instants) ELSE '0' END,
        'by_base', scd2_engine.only_if(is_long, ', base'),
        'culprits', scd2_engine.culprits_sql(job.slots, 'compared'));
END $$;
