-- What a user writes without scd2, in plain SQL. Each procedure brings the history
-- table `target` (the source's columns, then valid_from and valid_to) up to date.

SET client_min_messages = warning;

-- 'a, b' with each name put through a format() pattern.
CREATE OR REPLACE FUNCTION bench.each(names text[], pattern text DEFAULT '%I', glue text DEFAULT ', ')
RETURNS text IMMUTABLE
RETURN (SELECT string_agg(format(pattern, n), glue ORDER BY i) FROM unnest(names) WITH ORDINALITY AS u (n, i));

CREATE OR REPLACE FUNCTION bench.columns(rel regclass) RETURNS text[] STABLE
RETURN (SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped);

-- A null-safe match of s and t that can still hash or use an index: plain = on the
-- NOT NULL key columns.
CREATE OR REPLACE FUNCTION bench.same_key(rel regclass, key text[]) RETURNS text STABLE
RETURN (SELECT string_agg(format(CASE WHEN attnotnull THEN 's.%1$I = t.%1$I'
                                      ELSE 's.%1$I IS NOT DISTINCT FROM t.%1$I' END, attname), ' AND ')
        FROM pg_attribute WHERE attrelid = rel AND attname = ANY (key));

-- The day loop: three statements a day. Right only when days are run once, in order.
CREATE OR REPLACE PROCEDURE bench.day_loop(source regclass, target regclass, key text[], ts text,
                                           first timestamptz, stop timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    day timestamptz;
BEGIN
    FOR day IN SELECT generate_series(first, stop - interval '1 day', interval '1 day') LOOP
        EXECUTE format('CREATE TEMP TABLE winners AS
                        SELECT DISTINCT ON (%1$s) * FROM %2$s WHERE %3$I >= %4$L AND %3$I < %5$L
                        ORDER BY %1$s, %3$I DESC',
                       bench.each(key), source, ts, day, day + interval '1 day');
        ANALYZE winners;
        EXECUTE format('UPDATE %s t SET valid_to = s.%I FROM winners s WHERE t.valid_to IS NULL AND %s',
                       target, ts, bench.same_key(source, key));
        EXECUTE format('INSERT INTO %s SELECT *, %I, NULL FROM winners', target, ts);
        DROP TABLE winners;
        COMMIT;
    END LOOP;
END $$;

-- One set-based pass: the last row per key and day, chained with the stored versions by
-- lead(). Written as an expert would: stored rows are found by a join on the touched
-- keys, changed by ctid, and left alone when nothing about them changes.
CREATE OR REPLACE PROCEDURE bench.set_based(source regclass, target regclass, key text[], ts text,
                                            first timestamptz, stop timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    keys    text := bench.each(key);
    cols    text := bench.each(bench.columns(source));
    winners text := format('SELECT DISTINCT ON (%1$s, date_trunc(''day'', %3$I, ''UTC'')) *
                            FROM %2$s WHERE %3$I >= %4$L AND %3$I < %5$L
                            ORDER BY %1$s, date_trunc(''day'', %3$I, ''UTC''), %3$I DESC',
                           bench.each(key), source, ts, first, stop);
    stored  boolean;
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT FROM %s)', target) INTO stored;
    IF NOT stored THEN
        EXECUTE format('INSERT INTO %1$s SELECT *, %2$I,
                            lead(%2$I) OVER (PARTITION BY %3$s ORDER BY date_trunc(''day'', %2$I, ''UTC''))
                        FROM (%4$s) w', target, ts, keys, winners);
        RETURN;
    END IF;

    EXECUTE 'CREATE TEMP TABLE winners AS ' || winners;
    ANALYZE winners;
    EXECUTE format($q$
        CREATE TEMP TABLE chained AS
        WITH candidates AS (
            SELECT %1$s, %2$I AS valid_from, NULL::timestamptz AS old_to, NULL::tid AS place FROM winners
            UNION ALL
            SELECT %1$s, valid_from, valid_to, ctid FROM %3$s t
            WHERE (valid_to IS NULL OR valid_to >= %4$L) AND EXISTS (SELECT FROM winners s WHERE %5$s)
        ), versions AS (
            SELECT DISTINCT ON (%6$s, valid_from) *,
                   max(place) OVER same AS old_place, max(old_to) OVER same AS stored_to,
                   first_value(ROW(%1$s)) OVER same *<> last_value(ROW(%1$s)) OVER same AS revised
            FROM candidates WINDOW same AS (PARTITION BY %6$s, valid_from)
            ORDER BY %6$s, valid_from, place NULLS FIRST
        )
        SELECT * FROM (SELECT *, lead(valid_from) OVER (PARTITION BY %6$s ORDER BY valid_from) AS valid_to
                       FROM versions) v
        WHERE old_place IS NULL OR revised OR valid_to IS DISTINCT FROM stored_to
    $q$, cols, ts, target, first, bench.same_key(source, key), keys);
    ANALYZE chained;
    EXECUTE format('UPDATE %s t SET (%s, valid_to) = (%s, s.valid_to) FROM chained s WHERE t.ctid = s.old_place',
                   target, cols, bench.each(bench.columns(source), 's.%I'));
    EXECUTE format('INSERT INTO %s SELECT %s, valid_from, valid_to FROM chained WHERE old_place IS NULL',
                   target, cols);
    DROP TABLE winners, chained;
END $$;

-- A snapshot of bench.customers the way dbt takes one with the check strategy: stage
-- insertions and updates through joins on the open rows, then close and insert.
CREATE OR REPLACE PROCEDURE bench.staged_snapshot(target regclass, as_of timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    changed text := bench.each(ARRAY['name', 'email', 'city', 'status'], 's.%1$I IS DISTINCT FROM t.%1$I', ' OR ');
BEGIN
    EXECUTE format($q$
        CREATE TEMP TABLE staged AS
        WITH s AS (SELECT * FROM bench.customers), t AS (SELECT * FROM %1$s WHERE valid_to IS NULL)
        SELECT 'insert' AS action, s.*, md5(s.id || '|' || %2$L) AS scd_id
        FROM s LEFT JOIN t USING (id) WHERE t.id IS NULL OR %3$s
        UNION ALL
        SELECT 'update', s.*, t.scd_id FROM s JOIN t USING (id) WHERE %3$s
    $q$, target, as_of, changed);
    EXECUTE format('UPDATE %s t SET valid_to = %L FROM staged s
                    WHERE s.scd_id = t.scd_id AND s.action = ''update'' AND t.valid_to IS NULL', target, as_of);
    EXECUTE format('INSERT INTO %s SELECT id, name, email, city, status, updated_at, %L, NULL, scd_id
                    FROM staged WHERE action = ''insert''', target, as_of);
    DROP TABLE staged;
END $$;

-- The history of bench.customer_dumps, as a new table. It needs no sort: one hash aggregate finds
-- the dumps in which each distinct row appears, as bits, and each stretch of set bits is a version.
-- That limits it to 62 dumps, but is quicker than lag() or range_agg().
CREATE OR REPLACE PROCEDURE bench.stacked_dumps(target text)
LANGUAGE plpgsql AS $$
DECLARE
    dumps timestamptz[] := ARRAY(
        WITH RECURSIVE dump (at) AS (
            SELECT min(dumped_at) FROM bench.customer_dumps
            UNION ALL
            SELECT (SELECT min(dumped_at) FROM bench.customer_dumps WHERE dumped_at > at)
            FROM dump WHERE at IS NOT NULL
        )
        SELECT at FROM dump WHERE at IS NOT NULL);
BEGIN
    EXECUTE format($q$
        CREATE TABLE %s AS
        SELECT id, name, email, city, status, $1[first] AS dumped_at,
               $1[first] AS valid_from, $1[stop] AS valid_to
        FROM (SELECT id, name, email, city, status,
                     bit_or(1::int8 << (width_bucket(dumped_at, $1) - 1)) AS seen
              FROM bench.customer_dumps GROUP BY id, name, email, city, status) distinct_rows,
        LATERAL (
            -- Adding the lowest set bit clears the lowest stretch, and sets the bit after it.
            WITH RECURSIVE stretch (rest, first, stop) AS (
                SELECT seen, 0, 0
                UNION ALL
                SELECT rest & (rest + (rest & -rest)),
                       bit_count(((rest & -rest) - 1)::bit(64))::int + 1,
                       bit_count((((rest + (rest & -rest)) & ~rest) - 1)::bit(64))::int + 1
                FROM stretch WHERE rest <> 0
            )
            SELECT first, stop FROM stretch WHERE first > 0) stretches
    $q$, target) USING dumps;
END $$;

-- The latest value that is not NULL, as a window function: PostgreSQL lacks IGNORE NULLS.
CREATE OR REPLACE FUNCTION bench.newer(older text, newer text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS 'BEGIN RETURN newer; END';
CREATE OR REPLACE AGGREGATE bench.carried(text) (sfunc = bench.newer, stype = text, parallel = safe);

-- The customer dimension from the partial feed, into an empty table. One sort serves every window.
CREATE OR REPLACE PROCEDURE bench.dimension(target regclass, stop timestamptz)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($q$
        INSERT INTO %s
        WITH filled AS (
            SELECT id, bench.carried(nullif(name, '__same')) OVER w AS name,
                   bench.carried(nullif(city, '__same')) OVER w AS city,
                   bench.carried(nullif(status, '__same')) OVER w AS status,
                   bench.carried(nullif(email, '__same')) OVER w AS email,
                   last_login, created_at, changed_at, lead(changed_at) OVER w AS next_at
            FROM bench.partial_feed WHERE changed_at < %L
            WINDOW w AS (PARTITION BY id ORDER BY changed_at ROWS UNBOUNDED PRECEDING)
        ), winners AS (
            SELECT id, name, city, status, last_value(email) OVER w AS email, created_at, changed_at,
                   lag(last_login) OVER w AS login_before, last_value(last_login) OVER w AS final_login,
                   (name, city, status) IS DISTINCT FROM
                       (lag(name) OVER w, lag(city) OVER w, lag(status) OVER w) AS starts
            FROM filled
            WHERE next_at IS NULL OR next_at >= date_bin('1 day', changed_at, '2000-01-01 00:00+00') + '24 hours'
            WINDOW w AS (PARTITION BY id ORDER BY changed_at
                         ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        )
        SELECT id, name, city, status, email, lead(login_before, 1, final_login) OVER w, created_at, changed_at,
               CASE WHEN row_number() OVER w = 1 THEN least(created_at, changed_at) ELSE changed_at END,
               lead(changed_at) OVER w - interval '1 ms',
               CASE WHEN lead(changed_at) OVER w IS NULL THEN 'Y' ELSE 'N' END,
               row_number() OVER w, now()
        FROM winners WHERE starts
        WINDOW w AS (PARTITION BY id ORDER BY changed_at)
    $q$, target, stop);
END $$;

-- Brings a history up to date with bench.prices: fuses equal neighbours, compares the result with
-- what is stored, and writes the difference. It relies on the source's periods not overlapping.
CREATE OR REPLACE PROCEDURE bench.periods(target regclass)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($q$
        CREATE TEMP TABLE difference AS
        WITH marked AS (
            SELECT *, lag(valid_to) OVER w AS end_before, last_value(valid_to) OVER w AS final_end,
                   (valid_from, price, plan) IS DISTINCT FROM
                       (lag(valid_to) OVER w, lag(price) OVER w, lag(plan) OVER w) AS starts
            FROM bench.prices
            WINDOW w AS (PARTITION BY id ORDER BY valid_from
                         ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ), fused AS (
            SELECT id, price, plan, valid_from,
                   lead(end_before, 1, final_end) OVER (PARTITION BY id ORDER BY valid_from) AS valid_to
            FROM marked WHERE starts
        )
        SELECT s.*, t.ctid AS place FROM fused s FULL JOIN %s t USING (id, valid_from)
        WHERE (s.id, s.price, s.plan, s.valid_to) IS DISTINCT FROM (t.id, t.price, t.plan, t.valid_to)
    $q$, target);
    ANALYZE difference;
    SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off;
    EXECUTE format('DELETE FROM %s t USING difference s WHERE t.ctid = s.place AND s.id IS NULL', target);
    EXECUTE format('UPDATE %s t SET (price, plan, valid_to) = (s.price, s.plan, s.valid_to)
                    FROM difference s WHERE t.ctid = s.place AND s.id IS NOT NULL', target);
    EXECUTE format('INSERT INTO %s SELECT id, price, plan, valid_from, valid_to FROM difference
                    WHERE place IS NULL', target);
    DROP TABLE difference;
END $$;
