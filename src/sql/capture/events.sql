-- The steps from a queue's entries to each key's events. Each takes a query, and gives one.

-- Says of each entry whether it leaves its key gone, and ranks it among those of its key and transaction.
--
-- Triggers fire out of order where a user's trigger writes the table again, or where keys are swapped. But an R cancels
-- the entry that brought its row. Of those that are left, one that brought a row outranks a D. A cancelled U is a D.
CREATE FUNCTION scd2_engine.ranked_sql(item text, has_retractions boolean) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT pg_catalog.format(CASE WHEN has_retractions THEN $sql$(
        SELECT *, kind IN ('D', 'R') OR is_cancelled AS gone,
               CASE WHEN kind = 'D' OR kind = 'U' AND is_cancelled THEN 1 WHEN is_cancelled THEN 0 ELSE 2 END AS rank
        FROM (SELECT *, CASE kind WHEN 'D' THEN false
                                  WHEN 'R' THEN count(*) FILTER (WHERE kind = 'R') OVER so_far
                                                <= count(*) FILTER (WHERE kind IN ('I', 'U')) OVER same_row
                                  ELSE count(*) FILTER (WHERE kind IN ('I', 'U')) OVER so_far
                                       <= count(*) FILTER (WHERE kind = 'R') OVER same_row END AS is_cancelled
              FROM %s entries
              WINDOW same_row AS (PARTITION BY xact, began, image COLLATE "C"),
                     so_far AS (same_row ORDER BY place)) c)$sql$
    ELSE $sql$(SELECT *, kind = 'D' AS gone, CASE kind WHEN 'D' THEN 1 ELSE 2 END AS rank
               FROM %s entries)$sql$ END, item)
$$;

-- A comparison is a transaction that deletes every key and loads the table again. This adds its deletions: of the keys
-- that are alive in the target, and of those in the queue. What has not changed will fold.
CREATE FUNCTION scd2_engine.compared_sql(
    query text, capture scd2_engine.capture, columns scd2_engine.event_column[], clock timestamptz
) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form record := scd2.stored_form(capture.target);
BEGIN
    RETURN format($sql$
        SELECT e.place, e.xact, e.began, e.at, e.kind, e.shape, e.context,
               CASE WHEN e.xact <> '1' THEN r.seen END AS seen, e.gone, e.rank, %2$s
        FROM (%1$s) r, LATERAL (
            VALUES (place, xact, began, at, kind, shape, context, gone, rank),
                   ((1::bigint << 59) + place, '1', %3$L, %3$L, 'D', NULL, NULL, true, CASE WHEN xact <> '1' THEN 1 END)
        ) e (place, xact, began, at, kind, shape, context, gone, rank)
        WHERE e.rank IS NOT NULL
        UNION ALL
        SELECT (1::bigint << 59) - 1, '1', %3$L, %3$L, 'D', NULL, NULL, NULL, true, 1, %4$s
        FROM %5$s WHERE %6$s AND NOT %7$s$sql$,
        query, scd2_engine.each_column(columns, '%1$s'), clock,
        (SELECT string_agg(CASE WHEN c.is_dropped OR c.name = ANY (capture.key) THEN format('%I::%s%s', c.name, c.type,
                                                                                           c.collating)
                                ELSE 'NULL' END, ', ') FROM unnest(columns) c),
        capture.target, form.is_open, form.is_marker);
END $$;

-- Leaves one entry for each key and transaction, with the place, the time and the context of the last.
CREATE FUNCTION scd2_engine.last_states_sql(query text, columns scd2_engine.event_column[], keys text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($sql$
        SELECT * FROM (
            SELECT last_value(place) OVER w AS place, xact, last_value(at) OVER w AS at, kind, shape,
                   last_value(context) OVER w AS context, seen, gone, %s,
                   rank > 0 AND (rank::bigint << 60) + place = max((rank::bigint << 60) + place) OVER w AS wins
            FROM (%s) r
            WINDOW w AS (PARTITION BY %s, xact, began ORDER BY place
                         ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) states
        WHERE wins$sql$,
        -- The table cannot say that a column has changed which it no longer has.
        string_agg(format(CASE WHEN c.is_dropped
                               THEN 'CASE xact WHEN ''1'' THEN first_value(%1$s) OVER w ELSE %1$s END AS %1$s'
                               ELSE '%s' END, c.alias), ', '), query, keys)
    FROM unnest(columns) c
$$;

-- Under a deferrable key, a transaction can insert a key while others still update its old row and delete it. It
-- commits after them, so the next deletion has not seen it. This moves it behind that deletion.
--
-- Transactions from before a restore are not comparable. They have another shape, or seem to be yet to come.
CREATE FUNCTION scd2_engine.in_commit_order_sql(query text, columns scd2_engine.event_column[], keys text)
RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($sql$
        SELECT CASE WHEN kind = 'I' AND NOT gone AND first_value(gone) OVER life
                         AND shape = first_value(shape) OVER life
                         AND NOT pg_visible_in_snapshot(xact, first_value(seen) OVER life)
                         AND xact <= (SELECT pg_snapshot_xmax(pg_current_snapshot()))
                    THEN 2 * first_value(place) OVER life + 1 ELSE 2 * place END AS place,
               xact, at, context, gone, %1$s
        FROM (SELECT *, count(*) FILTER (WHERE gone) OVER (PARTITION BY %3$s ORDER BY place DESC) AS deletions_ahead
              FROM (%2$s) r) counted
        WINDOW life AS (PARTITION BY %3$s, deletions_ahead ORDER BY place DESC)$sql$,
        scd2_engine.each_column(columns, '%1$s'), query, keys)
$$;

-- A subquery for the last stored event of the key of a row "e".
CREATE FUNCTION scd2_engine.last_event_sql(capture scd2_engine.capture, columns scd2_engine.event_column[]) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form record := scd2.stored_form(capture.target, 't');
BEGIN
    RETURN format('(SELECT greatest(%s, %s) FROM %s t WHERE %s ORDER BY t.%I DESC LIMIT 1)',
        form.event_at, form.valid_to, capture.target,
        (SELECT string_agg(format(CASE WHEN s.attnotnull THEN '%s' ELSE '(%s OR t.%I IS NULL AND e.%s IS NULL)' END,
                                  scd2_engine.equals_sql(format('t.%I', c.name), 'e.' || c.alias, s.atttypid),
                                  c.name, c.alias), ' AND ')
         FROM unnest(columns) c JOIN pg_attribute s ON (s.attrelid, s.attname) = (capture.source, c.name)
         WHERE c.name = ANY (capture.key)),
        scd2_engine.roles_of(capture.options) ->> 'valid_from');
END $$;

-- Whether a time is later than any event that is stored or has expired.
CREATE FUNCTION scd2_engine.is_after_stored(capture scd2_engine.capture, at timestamptz) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT (capture.state ? 'horizon' OR capture.state ->> 'has_rows' IS DISTINCT FROM '1')
           AND (extract(epoch FROM at - timestamptz '2000-01-01 00:00+00') * 1000000
                >= greatest((capture.state ->> 'horizon')::numeric, (capture.state ->> 'expired_before')::numeric))
               IS NOT FALSE
$$;

-- The columns of the log, but for its time.
CREATE FUNCTION scd2_engine.log_columns_sql(capture scd2_engine.capture, columns scd2_engine.event_column[])
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN concat_ws(', ', scd2_engine.each_column(columns, '%1$s::%3$s AS %2$I'),
                     (SELECT string_agg(format('context[%s] AS %I', c.place, c.name), ', ')
                      FROM scd2_engine.context_of(capture.options) c), 'gone AS scd2_gone');
END $$;

-- The log: each key's events in the order of their places, and at least a microsecond after the one before, stored or
-- not. Times are in the type "clock". Only an event before "merged_until" can meet a stored one.
CREATE FUNCTION scd2_engine.timed_events_sql(
    query text, capture scd2_engine.capture, columns scd2_engine.event_column[], keys text, clock text, condition text
) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    instant CONSTANT text := $sql$(%s '2000-01-01 00:00+00' + interval '%s us')$sql$;
    at      text := 'at::' || clock;
BEGIN
    IF capture.state ? 'expired_before' THEN
        at := format('greatest(at, %s)::%s', format(instant, 'timestamptz', capture.state ->> 'expired_before'), clock);
    END IF;
    RETURN format($sql$
        SELECT %s,
               step + max(CASE WHEN step = interval '1 us' AND at < %s
                               THEN greatest(at - step, %s::%s) ELSE at - step END)
                      OVER (PARTITION BY %s ORDER BY place ROWS UNBOUNDED PRECEDING) AS scd2_at
        FROM (SELECT place, xact, %s AS at, context, gone, %s, row_number() OVER w * interval '1 us' AS step
              FROM (%s) r WINDOW w AS (PARTITION BY %s ORDER BY place ROWS UNBOUNDED PRECEDING)) e
        WHERE %s$sql$,
        scd2_engine.log_columns_sql(capture, columns),
        CASE WHEN capture.state ? 'horizon' THEN format(instant, clock, capture.state ->> 'horizon')
             WHEN capture.state ->> 'has_rows' = '1' THEN '''infinity''' ELSE '''-infinity''' END,
        scd2_engine.last_event_sql(capture, columns), clock, keys, at,
        (SELECT string_agg(format(CASE WHEN c.is_dropped THEN 'CASE xact WHEN ''1'' THEN lag(%1$s, 1, %1$s) OVER w '
                                                              'ELSE %1$s END AS %1$s' ELSE '%s' END, c.alias), ', ')
         FROM unnest(columns) c),
        query, keys, condition);
END $$;
