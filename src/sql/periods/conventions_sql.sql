-- The condition that an end is one of those that stand for "open" however few rows have it.
CREATE FUNCTION scd2_engine.is_sentinel_sql(ends text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($q$(%1$s >= '2099-12-31' AND %1$s < '2100-01-02' OR %1$s >= '2199-12-31' AND isfinite(%1$s))$q$, ends)
$$;

-- A query that tells which conventions of other tools some periods seem to follow. Its one value is an object with:
--
--   far_end   the earliest end that stands for "open": a sentinel, or a far one that most keys' last rows share
--   gap       how long before the next start most periods end, if that is the mark of inclusive ends
--   step      what to add to such an end, as SQL
--   keys      how many keys there are, and in "pairs" how many periods have a next one
--
-- "periods" is a query for the key's columns, the start and the end. Those are compared as values of "time_type", and
-- the query must run in the definition's zone. src/strategy/period_ends.c must let through all that this can find.
CREATE FUNCTION scd2_engine.conventions_sql(periods text, key_count int, time_type regtype, end_type regtype)
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($q$
        WITH kinds AS (
            SELECT next IS NULL AS is_last,
                   CASE WHEN %6$s THEN ends
                        WHEN next IS NULL AND isfinite(ends)
                             AND (ends > now() + interval '10 years' OR ends::date = '2038-01-19'
                                  OR ends::timestamptz = '2038-01-19 03:14:07+00') THEN ends END AS far_end,
                   CASE WHEN ends = next THEN '0'
                        WHEN ends < next THEN CASE ends WHEN next - interval '1 day' THEN '1 day'
                                                        WHEN next - interval '1 s' THEN '1 s'
                                                        WHEN next - interval '3 ms' THEN '3 ms'
                                                        WHEN next - interval '1 ms' THEN '1 ms'
                                                        WHEN next - interval '1 us' THEN '1 us' END END AS gap,
                   count(*) AS n
            FROM (SELECT starts, ends, lead(starts) OVER (PARTITION BY %2$s ORDER BY starts, ends) AS next
                  FROM (SELECT %2$s, starts::%3$s AS starts, ends::%3$s AS ends
                        FROM (%1$s) given (%2$s, starts, ends)) typed
                  WHERE starts IS NOT NULL) pairs
            WHERE next IS NULL OR next > starts
            GROUP BY 1, 2, 3
        ), totals AS (
            SELECT sum(n) FILTER (WHERE is_last) AS keys, sum(n) FILTER (WHERE NOT is_last) AS pairs,
                   coalesce(sum(n) FILTER (WHERE gap = '0'), 0) AS abutting
            FROM kinds
        ), gaps AS (
            SELECT gap, sum(n) AS n FROM kinds GROUP BY gap
        )
        SELECT jsonb_strip_nulls(jsonb_build_object(
                   'far_end', (SELECT ends::text FROM (SELECT far_end AS ends, * FROM kinds, totals) k
                               WHERE ends IS NOT NULL AND (is_last AND n * 2 > keys OR %6$s)
                               ORDER BY k.ends LIMIT 1),
                   'gap', gap, 'step', CASE WHEN gap IS NOT NULL THEN format(%4$L, gap) END,
                   'keys', keys, 'pairs', pairs))
        FROM totals LEFT JOIN gaps
            ON gap <> '0' AND n * 2 > pairs AND n > abutting * 10 AND (gap <> '1 day' OR n >= %5$s)$q$,
        periods, (SELECT string_agg('key_' || n, ', ') FROM generate_series(1, key_count) n), time_type,
        CASE WHEN end_type = 'date'::regtype AND time_type = end_type THEN '1' ELSE 'interval %L' END,
        -- Between times of day, a few gaps of one day may well be chance.
        CASE WHEN 'date'::regtype IN (time_type, end_type) THEN 1 ELSE 10 END, scd2_engine.is_sentinel_sql('ends'))
$$;

-- The same for a run. With a key_filter, "picked" has the periods that it reads, and is otherwise NULL. One key says
-- little about a convention, so what those show counts only as a reason to look at all.
CREATE FUNCTION scd2_engine.run_conventions_sql(periods text, picked text, key_count int, time_type regtype,
                                                end_type regtype) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN picked IS NULL THEN whole
                ELSE format($q$SELECT CASE WHEN (%s) ?| '{far_end,gap}' THEN (%s) ELSE '{}' END$q$,
                            scd2_engine.conventions_sql(picked, key_count, time_type, end_type), whole) END
    FROM scd2_engine.conventions_sql(periods, key_count, time_type, end_type) whole
$$;
