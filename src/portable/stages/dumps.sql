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

-- The keys that complete dumps lack, each with such a dump's instant. All keys times all dumps would be quadratic
-- where keys come and go, and a deletion that follows another changes nothing. So a key gets only the first two after
-- each "turn": the first may delete it, and the second ends the walk of stage_applied. Its turns are its events, the
-- gone dumps, from which more may be recalled, and the dumps at which the run's ranges begin or end.
CREATE FUNCTION scd2_engine.stage_absences(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_calendars AS MATERIALIZED (
            SELECT series{scope:, scope_@}, array_agg(bucket ORDER BY bucket) AS buckets,
                   array_agg(at ORDER BY bucket) AS instants
            FROM (SELECT DISTINCT d.*{scope:, @ AS scope_@}
                  FROM scd2_deliveries JOIN scd2_dumps d USING (series, bucket)) dumps
            GROUP BY series{scope:, scope_@}
        ),
        scd2_common_turns AS MATERIALIZED (
            SELECT bucket FROM scd2_gone_dumps
            UNION
            SELECT bucket
            FROM (SELECT bucket, ({merged}) IS DISTINCT FROM lag({merged}) OVER (PARTITION BY series ORDER BY bucket)
                  FROM scd2_dumps) dumps (bucket, is_edge)
            WHERE is_edge AND {is_wide}
        ),
        scd2_turns AS (
            SELECT *, lead(bucket, 1, 'infinity') OVER (PARTITION BY {keys} ORDER BY bucket, is_present) AS next_bucket
            FROM (SELECT {keys}, bucket, true AS is_present FROM {input}
                  UNION ALL
                  SELECT {keys}, bucket, false FROM scd2_stored_events
                  UNION ALL
                  SELECT {keys}, bucket, false
                  FROM (SELECT {keys} FROM {input} UNION SELECT {keys} FROM scd2_stored) k, scd2_common_turns
                  WHERE EXISTS (TABLE scd2_common_turns)) turns
        ),
        scd2_absences AS (
            SELECT {keys}, unnest(instants[passed + 1:least(passed + 2, last)]) AS at
            FROM (SELECT {keys}, instants, width_bucket(next_bucket - interval '1 us', buckets) AS last,
                         width_bucket(CASE WHEN is_present THEN bucket ELSE bucket - interval '1 us' END, buckets)
                             AS passed
                  FROM scd2_turns
                  JOIN scd2_calendars ON series = {series} AND {scope&ARRAY[@] = ARRAY[scope_@]}) placed
            WHERE passed < last
        )$sql$,
        'input', input, 'merged', shape.merged, 'is_wide', shape.is_wide::text, 'series', scd2_engine.series_sql(job));
END $$;

-- A key that a complete dump lacks is deleted there.
CREATE FUNCTION scd2_engine.stage_dumped(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    absences text := '';
BEGIN
    IF job.deletes_missing THEN
        absences := scd2_engine.render(job.slots, $sql$
            UNION ALL
            SELECT {keys}{values:, NULL::@type}, at, true, {bucket}, {merged}, true, NULL, false,
                   NULL, false, true, false
            FROM scd2_absences$sql$,
            'bucket', shape.bucket, 'merged', shape.merged);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_dumped AS (
            SELECT {columns}, at, gone, bucket, merged, is_source, n, follows,
                   tie, is_alone, {is_dumped} AS is_complete, is_pruned
            FROM {input}
            {absences}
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
