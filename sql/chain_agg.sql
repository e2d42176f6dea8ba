-- scd2.chain_agg and scd2.versions.
\a\t
CALL begin_test('chain_agg');
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'c', mar(2)), (1, 'b', mar(1, 9)), (1, 'a', mar(1, 3)), (1, 'a', mar(1, 3)),
                       (2, NULL, mar(1)), (2, 'y', mar(9));

SELECT id, scd2.chain_agg(v, at), scd2.chain_agg(v, at, 'day'), scd2.chain_agg(v, at, 'day', 'America/Denver'),
       scd2.chain_agg(v, at::timestamp, 'week'), scd2.chain_agg(id, at::date)
FROM log GROUP BY id ORDER BY id;
SELECT scd2.chain_agg(v, at) FILTER (WHERE id = 2), scd2.chain_agg(v, at) FILTER (WHERE false) IS NULL FROM log;
SELECT scd2.chain_agg(v, at) IS NULL FROM log WHERE false;
SELECT scd2.chain_agg(v, at, 'day') OVER (ORDER BY at), scd2.chain_agg(v, at) OVER (ORDER BY at ROWS 1 PRECEDING)
FROM log WHERE id = 1 ORDER BY at, 2;
SELECT grain, scd2.chain_agg(v, at, grain) FROM log, unnest(ARRAY['day', 'month']) grain
WHERE id = 1 GROUP BY 1 ORDER BY 1;

SELECT history($$(SELECT scd2.chain_agg(l, l.at, 'day') AS chain FROM log l GROUP BY id) g,
                 scd2.versions(g.chain, 'at')$$, '(version).v', '(version).id');
CREATE VIEW dated AS SELECT id, v, at::date AS "On" FROM log WHERE id = 2;
SELECT history($$scd2.versions((SELECT scd2.chain_agg(d, "On") FROM dated d), 'on', 'America/Denver')$$, '(version).v',
               '(version).id');
SELECT count(*) FROM scd2.versions('{}'::log[], 'at');
SELECT count(*) FROM scd2.versions(NULL::log[], 'at');

-- A parallel plan gives the arrays of a serial one, and of plain SQL, in whatever order the rows come.
CREATE TABLE big AS
SELECT n % 7 AS id, repeat('x', n % 50) || n AS v, mar(1) + n * interval '17 minutes' AS at
FROM generate_series(1, 20000) n ORDER BY md5(n::text);
ANALYZE big;
CREATE VIEW chains AS SELECT id, scd2.chain_agg(b, at, 'day', 'Asia/Tokyo') AS chain FROM big b GROUP BY id;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE serial AS TABLE chains;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_sort = off;
EXPLAIN (COSTS OFF) TABLE chains;
CREATE TABLE in_parallel AS TABLE chains;
SELECT differences('TABLE serial', 'TABLE in_parallel');
SELECT differences('TABLE serial', $$SELECT id, array_agg(b ORDER BY at) FROM big b
                                     WHERE at IN (SELECT max(at) FROM big
                                                  GROUP BY id, (at AT TIME ZONE 'Asia/Tokyo')::date) GROUP BY id$$);
SELECT refused($$SELECT scd2.chain_agg(v, mar(1)) FROM big$$);
SET max_parallel_workers_per_gather = 0;

-- A tie that a later value beats is none.
SELECT scd2.chain_agg(v, at, 'day') FROM (VALUES ('a', mar(1)), ('b', mar(1)), ('c', mar(1, 1))) t (v, at);
SELECT refused($$SELECT scd2.chain_agg(v, at) FROM (VALUES ('a', mar(1)), (NULL, mar(1))) t (v, at)$$);
SELECT refused($$SELECT scd2.chain_agg(1, NULL::date)$$);
SELECT refused($$SELECT scd2.chain_agg(1, 'infinity'::date)$$);
SELECT refused($$SELECT scd2.chain_agg(1, mar(1), 'daily')$$);
SELECT refused($$SELECT scd2.chain_agg(1, mar(1), 'day', '-05')$$);
SELECT refused($$SELECT scd2.chain_agg(1, mar(1), g) FROM unnest(ARRAY['day', 'week']) g$$);
SELECT refused($$SELECT scd2.chain_agg(1, mar(1), 'day', z) FROM unnest(ARRAY['UTC', 'Asia/Tokyo']) z$$);

SELECT refused($$SELECT * FROM scd2.versions(ARRAY[1, 2], 'at')$$);
SELECT refused($$SELECT * FROM scd2.versions(ARRAY(SELECT l FROM log l), 'when')$$);
SELECT refused($$SELECT * FROM scd2.versions(ARRAY(SELECT l FROM log l), 'v')$$);
SELECT refused($$SELECT * FROM scd2.versions(ARRAY(SELECT l FROM log l), 'at')$$);
SELECT refused($$SELECT * FROM scd2.versions(ARRAY[NULL::log], 'at')$$);
