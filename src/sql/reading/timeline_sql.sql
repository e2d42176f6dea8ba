-- The first history's versions are the pieces. Each further history cuts them: a piece is joined
-- to the versions that overlap it, and the time that none covers is filled in. Equal neighbours
-- then fuse. Every window is partitioned by the first key, so a condition on it is pushed down.
CREATE FUNCTION scd2_engine.timeline_sql(histories text, columns text, join_on jsonb, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    advice   CONSTANT text := 'Give a select list. Put the alias of its history before a column that several have.';
    list     record := scd2_engine.history_list(histories, path);
    first    record := scd2.stored_form(list.targets[1]);
    wanted   text[];  -- for each history, the values of its key
    empty    text[];  -- for each history, a FROM item without rows
    is_local boolean;
    user_sql text;
    outputs  record;
    history  record;
    joined   record;
    match    record;
    name     text;
    key      text;
    carried  text;
    aliases  text;
    pieces   text;
BEGIN
    IF jsonb_typeof(join_on) <> 'object' THEN
        RAISE EXCEPTION 'join_on is not a JSON object: %', join_on
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Map aliases to keys: ''{"billing": "a.billing_id"}''.';
    END IF;
    FOR name IN SELECT jsonb_object_keys(join_on - list.aliases[2:]) LOOP
        RAISE EXCEPTION 'join_on names "%", which is not a joined history', name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('It can name: %s.', coalesce(nullif(array_to_string(list.aliases[2:], ', '), ''), 'none'));
    END LOOP;

    -- Histories that share a local clock stay on it until the end, which saves most conversions.
    SELECT bool_and(f.time_type <> 'timestamptz'::regtype AND f.time_zone = first.time_zone),
           coalesce(columns, string_agg((SELECT string_agg(format('%I.%I', h.alias, c), ', ') FROM unnest(f.tracked) c), ', ' ORDER BY n), ''),
           array_agg(CASE WHEN n > 1 THEN scd2_engine.timeline_keys(list.targets, list.aliases, n::int, join_on) END ORDER BY n),
           array_agg(format('pg_catalog.unnest(NULL::%s[]) %I', scd2_engine.qualified_name(h.target), h.alias) ORDER BY n)
    INTO is_local, columns, wanted, empty
    FROM unnest(list.targets, list.aliases) WITH ORDINALITY h (target, alias, n), scd2.stored_form(h.target) f;

    outputs := scd2_engine.select_list('columns', columns, advice, array_to_string(empty, ', '), path);
    FOR name IN SELECT c FROM unnest(first.key || outputs.names || '{valid_from,valid_to}') c GROUP BY c HAVING count(*) > 1 ORDER BY c LOOP
        RAISE EXCEPTION 'the timeline would have two columns named "%"', name
            USING ERRCODE = 'duplicate_column', DETAIL = 'It has the first history''s key, then columns, then valid_from and valid_to.',
                  HINT = 'Leave one out of columns, or rename it with AS.';
    END LOOP;

    user_sql := array_to_string(columns || wanted, ', ');
    history := scd2_engine.timeline_history(list.targets[1], list.aliases[1], 1, user_sql, is_local);
    SELECT string_agg(format('"the pieces"."key %s"', n), ', ') INTO key FROM generate_subscripts(first.key, 1) n;
    pieces := history.query;
    carried := array_to_string(key || history.carried, ', ');
    aliases := history.as_alias;

    FOR place IN 2 .. cardinality(list.targets) LOOP
        history := scd2_engine.timeline_history(list.targets[place], list.aliases[place], place, user_sql, is_local);
        joined := scd2_engine.select_list(format('join_on for "%s"', list.aliases[place]), wanted[place],
                                   'Give the values of its key in order, from the histories before it.',
                                   array_to_string(empty[:place - 1], ', '), path);
        match := scd2_engine.timeline_match(list.targets[place], list.aliases[place], joined.types);

        -- An overlap is part 1 of up to three. Part 0 is the gap before it, and part 2 the rest of
        -- the piece, if no further overlap follows.
        pieces := format($q$
SELECT %1$s%2$s,
       CASE WHEN part OPERATOR(pg_catalog.=) 1 THEN starts WHEN part OPERATOR(pg_catalog.=) 0 THEN gap_starts ELSE ends END AS "piece from",
       CASE WHEN part OPERATOR(pg_catalog.=) 1 THEN ends WHEN part OPERATOR(pg_catalog.=) 0 THEN starts ELSE "piece to" END AS "piece to"
FROM (SELECT *, greatest("piece from", pg_catalog.lag(ends) OVER w) AS gap_starts,
             pg_catalog.lead(starts, 1, "piece to") OVER w OPERATOR(pg_catalog.>=) "piece to" AS is_last
FROM (SELECT %1$s%3$s, "the pieces"."piece from", "the pieces"."piece to",
             greatest("the pieces"."piece from", "plain key"."piece from", "null key"."piece from") AS starts, least("the pieces"."piece to", "plain key"."piece to", "null key"."piece to") AS ends
FROM (%4$s) "the pieces"%5$s CROSS JOIN LATERAL (SELECT %6$s
) "the values" (%7$s)
LEFT JOIN (%8$s) "plain key"
    ON %9$s AND "plain key"."piece from" OPERATOR(pg_catalog.<) "the pieces"."piece to" AND "plain key"."piece to" OPERATOR(pg_catalog.>) "the pieces"."piece from"
LEFT JOIN (%8$s) "null key"
    ON %10$s AND "null key"."piece from" OPERATOR(pg_catalog.<) "the pieces"."piece to" AND "null key"."piece to" OPERATOR(pg_catalog.>) "the pieces"."piece from"
) "the pieces" WINDOW w AS (PARTITION BY %11$s ORDER BY starts)) "the pieces"
JOIN (VALUES (0), (1), (2)) parts (part)
    ON CASE WHEN part OPERATOR(pg_catalog.=) 1 THEN true WHEN part OPERATOR(pg_catalog.=) 0 THEN gap_starts OPERATOR(pg_catalog.<) starts
            ELSE is_last AND ends OPERATOR(pg_catalog.<) "piece to" END$q$,
            carried,
            (SELECT string_agg(format(', CASE WHEN part OPERATOR(pg_catalog.=) 1 THEN %1$s END AS %1$s', c), '') FROM unnest(history.carried) c),
            (SELECT string_agg(format(', coalesce("plain key".%1$s, "null key".%1$s) AS %1$s', c), '') FROM unnest(history.carried) c),
            pieces, aliases, wanted[place],
            (SELECT string_agg(format('"key %s"', n), ', ') FROM generate_subscripts(joined.types, 1) n),
            history.query, match.plain, match.nulls, key);
        carried := array_to_string(carried || history.carried, ', ');
        aliases := aliases || history.as_alias;
    END LOOP;

    -- Only the first piece of a run is kept. It ends where the piece before the next such one does.
    RETURN format($q$SELECT %1$s, %2$s AS valid_from, CASE WHEN "piece to" OPERATOR(pg_catalog.<) 'infinity' THEN %3$s END AS valid_to
FROM (SELECT *, pg_catalog.lead(previous_ends, 1, key_ends) OVER (PARTITION BY %4$s ORDER BY "piece from") AS "piece to"
FROM (SELECT %4$s, "the values".*, "piece from", pg_catalog.lag("piece to") OVER w AS previous_ends, pg_catalog.last_value("piece to") OVER w AS key_ends,
             %5$s AS differs
FROM (%6$s) "the pieces"%7$s CROSS JOIN LATERAL (SELECT %8$s
) "the values" (%9$s)
WINDOW w AS (PARTITION BY %4$s ORDER BY "piece from" ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) "the pieces"
WHERE differs OR (previous_ends OPERATOR(pg_catalog.=) "piece from") IS NOT TRUE) "the pieces"$q$,
        (SELECT string_agg(format('"key %s" AS %I', n, c), ', ') FROM unnest(first.key) WITH ORDINALITY k (c, n))
        || (SELECT string_agg(format(', "value %s" AS %I', n, c), '') FROM unnest(outputs.names) WITH ORDINALITY o (c, n)),
        scd2_engine.timestamptz_sql('"piece from"', CASE WHEN is_local THEN first.time_type ELSE 'timestamptz' END, first.time_zone),
        scd2_engine.timestamptz_sql('"piece to"', CASE WHEN is_local THEN first.time_type ELSE 'timestamptz' END, first.time_zone),
        key,
        (SELECT string_agg(scd2_engine.differs_sql(format('"value %s"', n), format('pg_catalog.lag("value %s") OVER w', n), t), ' OR ')
         FROM unnest(outputs.types) WITH ORDINALITY o (t, n)),
        pieces, aliases, columns,
        (SELECT string_agg(format('"value %s"', n), ', ') FROM generate_subscripts(outputs.names, 1) n));
END $$;

COMMENT ON FUNCTION scd2_engine.timeline_sql IS 'internal: builds the query of scd2.timeline';
