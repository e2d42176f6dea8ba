-- The stages that read the target: scd2_stored_rows, scd2_stored and scd2_stored_events.

-- The condition that leaves out stored rows which ended before the window, and with them old partitions.
CREATE FUNCTION scd2_engine.is_recent_sql(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    gap interval := coalesce((job.options ->> 'valid_to_offset')::interval, '0');
BEGIN
    IF scd2_engine.needs_whole_chains(job, shape) OR job.on_current OR NOT isfinite(shape.window_start) THEN
        RETURN 'true';
    END IF;
    RETURN format('(%1$s IS NULL OR %1$s >= %2$s)', scd2_engine.role_sql(job, 'valid_to'),
        scd2_engine.instant_sql(least(shape.window_start - gap, (job.form).open_from), job.time_type));
END $$;

-- A query for the stored rows of the keys with one pattern of NULLs, through the index: those that begin in the run's
-- time and their neighbours, or all. "rows" selects from the target, and ends in a WHERE clause.
CREATE FUNCTION scd2_engine.probe_sql(
    job scd2_engine.job, shape scd2_engine.shape, rows text, pattern int
) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    form      scd2_engine.form := job.form;
    ends      timestamp := upper((job.plan).ranges);
    next_row  text := '';
    is_unique boolean;
BEGIN
    IF shape.is_wide OR (ends < job.merged_until) IS NOT TRUE THEN
        ends := 'infinity';
    END IF;
    rows := rows || (
        SELECT string_agg(CASE WHEN pattern & (1 << s.ordinality::int - 1) = 0
                               THEN format(' AND %s %s k.%s', s.stored, s.equal, s.alias)
                               ELSE format(' AND %s IS NULL', s.stored) END, '')
        FROM unnest(job.slots[:cardinality(job.key)]) WITH ORDINALITY s);

    IF scd2_engine.needs_whole_chains(job, shape) OR NOT (isfinite(shape.window_start) OR isfinite(ends)) THEN
        RETURN format('SELECT t.* FROM scd2_keys k CROSS JOIN LATERAL (%s) t WHERE k.null_pattern = %s', rows, pattern);
    END IF;

    IF isfinite(ends) THEN
        next_row := scd2_engine.render(job.slots, $sql$
            UNION ALL
            ({rows} AND NOT only_last.suffices AND {valid_from} >= {window_end} AND {valid_from} < {until}
             ORDER BY {keys|@stored}, {valid_from} FETCH FIRST ROW WITH TIES)$sql$,
            'rows', rows, 'valid_from', form.valid_from, 'until', form.until,
            'window_end', scd2_engine.instant_sql(ends, job.time_type));
    END IF;
    SELECT indnullsnotdistinct AND indnkeyatts = cardinality(job.key) + 1 INTO is_unique
    FROM pg_index WHERE indexrelid = shape.probed_index;

    -- A key's last row is often all that matters. One without a start sorts last too.
    RETURN scd2_engine.render(job.slots, $sql$
        SELECT t.*
        FROM scd2_keys k
        CROSS JOIN LATERAL ({rows} ORDER BY {keys|@stored DESC}, {valid_from} DESC LIMIT 1) last
        CROSS JOIN LATERAL (
            SELECT last.starts IS NULL OR {is_unique} AND last.starts < least({window_start}, last.until)
        ) only_last (suffices)
        CROSS JOIN LATERAL (
            SELECT last.* WHERE only_last.suffices
            UNION ALL
            {rows} AND NOT only_last.suffices AND {is_within}
            UNION ALL
            ({rows} AND NOT only_last.suffices AND {valid_from} < {window_start} AND {valid_from} < {until}
             ORDER BY {keys|@stored DESC}, {valid_from} DESC FETCH FIRST ROW WITH TIES)
            {next_row}) t
        WHERE k.null_pattern = {pattern}$sql$,
        'rows', rows, 'valid_from', form.valid_from, 'until', form.until, 'is_unique', is_unique::text,
        'window_start', scd2_engine.instant_sql(shape.window_start, job.time_type),
        'is_within', scd2_engine.ranges_sql(form.valid_from, job.time_type, scd2_engine.span(shape.window_start, ends)),
        'next_row', next_row, 'pattern', pattern::text);
END $$;

-- The stored rows of the keys that take part: by a probe for each pattern of NULLs that the survey met, else by a scan.
CREATE FUNCTION scd2_engine.stage_stored_rows(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    form      scd2_engine.form := job.form;
    is_split  boolean := scd2_engine.is_partitioned(job.target);
    is_recent text := scd2_engine.is_recent_sql(job, shape);
    patterns  int[] := '{}'::int[];
    probes    text := '';
    unprobed  text := 'true';
    event_at  text := '';
    rows      text;
    pattern   int;
BEGIN
    IF (job.mapping).holds_events THEN
        event_at := format(', CASE WHEN NOT %s THEN %s::%s END AS event_at',
                           form.is_marker, (job.mapping).stored_time, form.clock);
    END IF;
    rows := scd2_engine.render(job.slots,
        'SELECT {columns|@stored AS @}, {bookkeeping}{old_roles:, @stored AS @}{event_at} FROM {target} source WHERE ',
        'bookkeeping', form.bookkeeping, 'event_at', event_at, 'target', form.target);

    IF shape.probed_index IS NOT NULL THEN
        patterns := (job.survey).null_patterns[:16];
    END IF;
    FOREACH pattern IN ARRAY patterns LOOP
        probes := probes || scd2_engine.probe_sql(job, shape,
            rows || CASE WHEN is_split THEN is_recent ELSE 'true' END, pattern) || E'\nUNION ALL\n';
    END LOOP;
    IF NOT shape.all_keys THEN
        unprobed := scd2_engine.render(job.slots, $sql$
            EXISTS (SELECT FROM scd2_keys WHERE null_pattern <> ALL ({patterns}))
            AND EXISTS (SELECT FROM scd2_keys k
                        WHERE null_pattern <> ALL ({patterns})
                          AND {keys&ARRAY[k.@] = ARRAY[t.@] AND (k.@ IS NULL) = (t.@ IS NULL)})$sql$,
            'patterns', format('%L::int[]', patterns));
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        scd2_stored_rows AS (
            {probes}
            SELECT * FROM ({rows} {is_scanned} AND {key_filter}) t WHERE {unprobed}
        )$sql$,
        'probes', probes, 'rows', rows, 'key_filter', (job.plan).key_filter, 'unprobed', unprobed,
        'is_scanned', CASE WHEN job.is_empty THEN 'false'
                           WHEN is_split THEN is_recent
                           ELSE format('(%s OR %s IS NULL)', is_recent, form.valid_from) END);
END $$;

-- The stored chains, with a number "n" for each row. Rows that are valid for no time are no part of a chain.
CREATE FUNCTION scd2_engine.stage_stored(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    at         text := 'starts';
    follows    text := 'false';
    extras     text := '';
    unreadable text := '';
    item       text := 'scd2_stored';
    not_past   text := '';
BEGIN
    IF scd2_engine.skips_past(job, shape) THEN
        extras := scd2_engine.past_columns_sql(job, shape);
        item := 'scd2_whole_chains';
        not_past := ', scd2_stored AS MATERIALIZED (SELECT * FROM scd2_whole_chains WHERE NOT is_past)';
    END IF;
    IF (job.mapping).holds_events THEN
        at := 'CASE WHEN row_number() OVER chain = 1 AND event_at < until THEN greatest(starts, event_at)
                    ELSE starts END';
    END IF;
    IF job.options ? 'first_valid_from' THEN
        extras := extras || ', row_number() OVER chain = 1 AS is_oldest';
    END IF;
    IF job.roles ? 'version_number' THEN
        extras := extras || ', first_value(old_number) OVER chain AS first_number';
    END IF;
    IF shape.holds_apart THEN
        extras := extras || scd2_engine.render(job.slots, $sql$,
            NOT gone AND lag(NOT gone) OVER chain AND lag(until) OVER chain >= starts
                AND lag(ROW({tracked|@plain})) OVER chain = ROW({tracked|@plain})::record AS repeats_before$sql$);
    END IF;
    IF job.roles ? 'is_deleted' THEN
        follows := '(lag(NOT gone) OVER chain AND lag(until) OVER chain >= starts) IS TRUE';
        unreadable := format(
            'WHEN is_unreadable THEN %s OR scd2_engine.refuse_unreadable(%s, starts::%s::text, %L)',
            (job.plan).skips_duplicates::text, (job.form).key_text, job.time_type, job.roles ->> 'is_deleted');
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        {item} AS MATERIALIZED (
            SELECT *, row_number() OVER () AS n
            FROM (SELECT *, lead(starts, 1, 'infinity') OVER chain AS next_starts, {at} AS at, {follows} AS follows
                         {extras}
                  FROM scd2_stored_rows
                  WHERE starts < until OR starts IS NULL
                  WINDOW chain AS (PARTITION BY {keys} ORDER BY starts
                                   ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING)) chains
            WHERE CASE WHEN starts IS NULL THEN NOT {skips} AND scd2_engine.refuse_no_start({key_text}, {start_name})
                       {unreadable}
                       WHEN starts = next_starts AND NOT {skips}
                           THEN scd2_engine.refuse_duplicate({name}, {key_text}, starts::{time_type}::text)
                       ELSE true END
        ){not_past}$sql$,
        'at', at, 'follows', follows, 'extras', extras, 'unreadable', unreadable, 'item', item, 'not_past', not_past,
        'skips', (job.plan).skips_duplicates::text, 'key_text', (job.form).key_text, 'time_type', job.time_type::text,
        'start_name', quote_literal(job.roles ->> 'valid_from'), 'name', quote_literal(job.name));
END $$;

-- Each stored row's start is an event, and so is an end that no other row follows at once. Under sequence_by,
-- stage_sifted_events has the last word on which are pruned.
CREATE FUNCTION scd2_engine.stage_stored_events(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    dumps     scd2_engine.first_dumps := job.first_dumps;
    is_pruned text := format('(%s AND %s)', scd2_engine.prunes_sql(job), shape.asked);
BEGIN
    IF dumps.mended <> '{}' THEN
        is_pruned := format('NOT %s AND %s', scd2_engine.ranges_sql('at', job.time_type, dumps.mended), is_pruned);
    END IF;
    -- A deletion goes if a source's late first dump has turned its dump into a missed one.
    IF dumps.revoked <> '{}' THEN
        is_pruned := format('gone AND %s OR %s', scd2_engine.ranges_sql('at', job.time_type, dumps.revoked), is_pruned);
    END IF;
    IF scd2_engine.reads_truncations(job, shape) AND scd2_engine.inherits(job) THEN
        is_pruned := format('%s OR %s', is_pruned, scd2_engine.is_taken_back_sql(job, shape));
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        {item} AS NOT MATERIALIZED (
            SELECT {columns}, at, gone, {bucket} AS bucket, {merged} AS merged, false AS is_source, n, follows,
                   NULL::text AS tie, false AS is_alone, false AS is_complete, {is_pruned} AS is_pruned
            FROM (SELECT {columns}, at, gone, n, follows FROM scd2_stored
                  UNION ALL
                  SELECT {keys}{values:, NULL::@type}, until, true, NULL, false
                  FROM scd2_stored WHERE until < next_starts) e
        )$sql$,
        'item', CASE WHEN scd2_engine.is_sequenced(job) THEN 'scd2_unsifted' ELSE 'scd2_stored_events' END,
        'bucket', shape.bucket, 'merged', shape.merged, 'is_pruned', is_pruned);
END $$;
