-- The earliest buckets that a range touches. Gives at most a few thousand buckets, so that memory does not grow with
-- the range. A caller goes on from "reached" until that is NULL. The edges are those of a run with this grain: what
-- scd2_engine.bucket finds one by one in the session's zone, this finds in bulk in any.
CREATE FUNCTION scd2_engine.first_buckets(
    range_start timestamptz, range_end timestamptz, grain text, time_type regtype, time_zone text,
    OUT starts timestamptz[], OUT ends timestamptz[], OUT local_ends timestamp[], OUT reached timestamptz)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    step  interval := CASE grain WHEN 'quarter' THEN '3 months' ELSE '1 ' || grain END::interval;
    edges text;
BEGIN
    IF time_type = 'timestamptz'::regtype AND grain IN ('minute', 'hour') THEN
        -- An hour that comes twice is two buckets. Where the offset changes by part of an hour,
        -- the old clock and the new one each give an edge.
        edges := $q$
            SELECT DISTINCT NULL::timestamp, t
            FROM generate_series($1 - $4, least($2, $1 + 2000 * $4) + 2 * $4, $4) n,
                 LATERAL (VALUES (date_trunc($3, n, $5)), (date_trunc($3, n, $5) + $4)) candidates (t),
                 LATERAL (VALUES (t AT TIME ZONE $5),
                                 ((t - interval '1 us') AT TIME ZONE $5 + interval '1 us')) clocks (local)
            WHERE local = date_trunc($3, local)$q$;
    ELSE
        -- The margin is for a range that ends after the clock has gone back.
        edges := format($q$
            SELECT local, %s
            FROM date_trunc($3, $1 AT TIME ZONE $5) first,
                 generate_series(first, least($2 AT TIME ZONE $5 + interval '3 hours', first + 2000 * $4) + $4,
                                 $4) local$q$,
            scd2_engine.timestamptz_sql('local', 'timestamp', time_zone));
    END IF;

    EXECUTE format($q$
        SELECT array_agg(starts ORDER BY starts), array_agg(ends ORDER BY starts),
               array_agg(local_end ORDER BY starts), max(ends)
        FROM (SELECT at, lead(at) OVER w, lead(local) OVER w FROM (%s) edges (local, at)
              WINDOW w AS (ORDER BY at, local)) buckets (starts, ends, local_end)
        WHERE greatest(starts, $1) < least(ends, $2) AND ends IS NOT NULL$q$, edges)
        INTO starts, ends, local_ends, reached
        USING range_start, range_end, grain, step, scd2_engine.zone_name(time_zone);
END $$;
