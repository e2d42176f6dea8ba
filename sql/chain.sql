-- scd2.chain: versions with no definition and no target.
\a\t
CALL begin_test('chain');
CREATE TABLE log (id int, v text, seq int, at timestamptz);
INSERT INTO log VALUES (1, 'a', 1, mar(1, 3)), (1, 'b', 2, mar(1, 9)), (1, 'b', 3, mar(2)), (1, NULL, 4, mar(3)),
                       (1, 'b', 5, mar(5)), (NULL, 'x', 6, mar(2));
CREATE FUNCTION chains(options text DEFAULT 'grain => NULL', source text DEFAULT 'log') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT history(format($q$scd2.chain(NULL::%s, key => 'id', updated_at => 'at', %s)$q$, source, options),
                   '(version).v', '(version).id')
$$;

BEGIN READ ONLY;
SELECT chains();
SELECT chains($$grain => 'day'$$);
SELECT chains($$grain => 'day', time_zone => 'America/Denver', range_start => '2025-02-28 23:00',
                range_end => '2025-03-02'$$);
SELECT chains($$check_cols => 'v'$$);
SELECT chains($$ignore_cols => 'seq', deleted_when => 'v IS NULL'$$);
COMMIT;

-- Times without a zone come back as timestamptz, and any column name is free.
CREATE VIEW dated AS SELECT id, v, at::date AS at, seq, 0 AS valid_from FROM log;
SELECT refused($$SELECT chains(source => 'dated')$$);
SELECT chains($$order_by => 'seq DESC', time_zone => 'Europe/Berlin'$$, 'dated');
SELECT chains($$on_tie => 'pick', range_end => '2025-03-02'$$, 'dated');

-- In a view, and once for each row of a join.
CREATE VIEW versions AS
SELECT (version).*, valid_from, valid_to FROM scd2.chain(NULL::log, key => 'id', updated_at => 'at', grain => 'month');
SELECT history('versions');
SELECT day, count(*) FROM generate_series(2, 4) day, scd2.chain(NULL::log, 'id', 'at', range_end => mar(day)) GROUP BY 1
ORDER BY 1;

-- It spills, and agrees with a window query.
CREATE TABLE big AS SELECT n % 3000 AS id, n, mar(1) + n * interval '1 minute' AS at FROM generate_series(1, 30000) n;
ANALYZE big;
SET work_mem = '64kB';
SELECT differences($$SELECT (version).n, valid_from, valid_to FROM scd2.chain(NULL::big, 'id', 'at', 'week')$$,
                   $$SELECT n, at, lead(at) OVER (PARTITION BY id ORDER BY at)
                     FROM (SELECT DISTINCT ON (id, date_trunc('week', at)) *
                           FROM big ORDER BY id, date_trunc('week', at), at DESC) winners$$);

-- The row estimate follows the source.
CREATE FUNCTION estimate(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    RETURN (plan -> 0 -> 'Plan' ->> 'Plan Rows')::numeric::int;
END $$;
SELECT estimate($$SELECT * FROM scd2.chain(NULL::big, key => 'id', updated_at => 'at')$$);

SELECT refused($$SELECT scd2.chain(NULL::log, updated_at => 'at')$$);
SELECT refused($$SELECT scd2.chain(NULL::log, key => 'id')$$);
SELECT refused($$SELECT scd2.chain(NULL::int, 'id', 'at')$$);
SELECT refused($q$SELECT chains($$grain => 'days'$$)$q$);
SELECT refused($q$SELECT chains($$range_start => mar(2), range_end => mar(1)$$)$q$);
INSERT INTO log VALUES (2, 'a', 7, NULL);
SELECT refused($$SELECT chains()$$);
SELECT chains('range_start => mar(4)');

-- A view that parses dates reads them as the session does.
CREATE VIEW spelled AS SELECT 1 AS id, day::date AS at FROM (VALUES ('04/03/25'::text)) days (day);
SET DateStyle = 'ISO, DMY';
SELECT brief(valid_from) FROM scd2.chain(NULL::spelled, 'id', 'at');

-- A truncation ends the keys that have no row at its instant.
CREATE TABLE feed (id int, v text, at timestamptz);
INSERT INTO feed VALUES (1, 'a', mar(1)), (2, 'm', mar(1)), (NULL, NULL, mar(3)), (2, 'm', mar(3));
SELECT history($$(SELECT (version).*, valid_from, valid_to
                  FROM scd2.chain(NULL::feed, 'id', 'at', check_cols => 'v', truncated_when => 'id IS NULL')) c$$);
