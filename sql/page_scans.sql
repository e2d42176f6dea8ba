-- Tables are read a page at a time, and keys that come again in order are found without a hash. Neither shows.
\a\t
-- Extension only
CALL begin_test('page_scans');
SET client_min_messages = warning;
SET enable_indexscan = off;
SET enable_bitmapscan = off;

-- Runs a statement in memory, with temporary files and with workers, compares two queries, and takes it back.
CREATE FUNCTION in_each_way(statement text, got text, wanted text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    way    text;
    total  bigint;
    result text[];
BEGIN
    FOREACH way IN ARRAY '{memory,files,workers}'::text[] LOOP
        BEGIN
            PERFORM set_config('work_mem', CASE way WHEN 'files' THEN '64kB' ELSE '64MB' END, true),
                    set_config('max_parallel_workers_per_gather', CASE way WHEN 'workers' THEN '2' ELSE '0' END, true),
                    set_config('parallel_setup_cost', '0', true), set_config('parallel_tuple_cost', '1e9', true),
                    set_config('min_parallel_table_scan_size', '0', true);
            EXECUTE statement;
            SET LOCAL work_mem = '64MB';
            EXECUTE format('SELECT count(*) FROM (%s) q', got) INTO total;
            result := result || format('%s: %s rows, %s wrong', way, total, differences(got, wanted));
            RAISE SQLSTATE 'UNDO1';
        EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
        END;
    END LOOP;
    RETURN array_to_string(result, '; ');
END $$;

-- Every alignment and kind of header, with NULLs before each, and columns that have gone and come.
CREATE TABLE wide (gone text, flag bool, id int, a text, b text, small int2, c text, lost float8, real float8,
                   letter "char", uid uuid, span interval, d text, label name, amount numeric, list int8[], e text);
ALTER TABLE wide ALTER d SET STORAGE EXTERNAL;
INSERT INTO wide
SELECT repeat('g', n % 5), nullif(n % 3, 0) = 1, n, nullif(repeat('a', n % 40), 'a'), repeat('b', n % 131),
       nullif(n % 7, 0), repeat('c', CASE WHEN n % 50 = 0 THEN 5000 ELSE n % 3 END), n, nullif(n % 11, 0), 'x',
       md5(nullif(n % 13, 0)::text)::uuid, n * interval '1 hour',
       repeat('d', CASE WHEN n % 70 = 0 THEN 5000 ELSE nullif(n % 9, 0) END), nullif(n % 2, 0)::text, n / 8.0,
       CASE WHEN n % 4 > 0 THEN array_fill(n, ARRAY[n % 30]) END, repeat('e', nullif(n % 6, 5))
FROM generate_series(1, 1500) n;
ALTER TABLE wide DROP gone, DROP lost, ADD added text DEFAULT 'missing', ADD empty int;
CREATE TABLE wide_before AS TABLE wide;
CREATE TABLE wide_h (valid_to timestamptz, gone int8, LIKE wide, valid_from timestamptz);
ALTER TABLE wide_h DROP added, DROP empty;
INSERT INTO wide_h
SELECT NULL, 1, flag, id, a, b, small, c, real, letter, uid, span, d, label, amount, list, e, mar(1)
FROM wide ORDER BY id;
ALTER TABLE wide_h DROP gone, ADD added text DEFAULT 'missing', ADD empty int;
\set columns 'flag, id, a, b, small, c, real, letter, uid, span, d, label, amount, list, e, added, empty'
\set got 'SELECT ' :columns ', valid_from, valid_to FROM wide_h'
SELECT scd2.define('wide_h', source => 'wide', key => 'id', strategy => 'check', hard_deletes => 'invalidate');
CREATE VIEW wide_wanted AS
SELECT o.*, mar(1) AS valid_from, CASE WHEN o::text NOT IN (SELECT w::text FROM wide w) THEN mar(2) END AS valid_to
FROM wide_before o
UNION ALL SELECT w.*, mar(2), NULL FROM wide w WHERE w::text NOT IN (SELECT o::text FROM wide_before o);
\set run 'SELECT scd2.apply(''wide_h'', as_of => mar(2))'
SELECT in_each_way(:'run', :'got', 'TABLE wide_wanted');

-- One byte of a large value, text that moves to its neighbour, NULL for empty, and a value that is only stored anew.
UPDATE wide SET d = overlay(d PLACING 'x' FROM 4000) WHERE id = 70;
UPDATE wide SET c = overlay(c PLACING 'x' FROM 4000) WHERE id = 50;
UPDATE wide SET a = a || 'b', b = substr(b, 2) WHERE id = 2;
UPDATE wide SET e = NULL WHERE id = 6;
UPDATE wide SET added = NULL WHERE id = 7;
UPDATE wide SET d = d || '', c = c || '', added = 'missing' WHERE id IN (100, 140);
DELETE FROM wide WHERE id % 100 = 33;
INSERT INTO wide (id) VALUES (0), (NULL);
SELECT in_each_way(:'run', :'got', 'TABLE wide_wanted');

-- Rows that this transaction has changed count, and those of a rollback do not.
BEGIN;
UPDATE wide SET small = -1 WHERE id % 10 = 1;
SAVEPOINT gone;
UPDATE wide SET small = -2;
ROLLBACK TO gone;
SELECT in_each_way(:'run', :'got', 'TABLE wide_wanted');
ROLLBACK;

-- The statistics count every row.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 0;
CREATE TABLE counted AS SELECT id, mar(1) AS at FROM generate_series(1, 1000) id;
SELECT count(*) FROM scd2.chain(NULL::counted, key => 'id', updated_at => 'at');
SELECT pg_stat_get_xact_tuples_returned('counted'::regclass);
ROLLBACK;

-- Dumps that keep their order, turn it round, lose it and find it again, with keys that come and go.
CREATE TABLE dumps AS
SELECT id, (id + day) / 50 AS v, mar(day) AS at FROM generate_series(1, 14) day, generate_series(1, 600) id
WHERE (id * day) % 97 <> 1 AND NOT (day = 7 AND id BETWEEN 200 AND 230) AND id <= 550 + day * 3
ORDER BY day, CASE day WHEN 4 THEN -id WHEN 9 THEN id * 7919 % 601 WHEN 11 THEN (id + 300) % 600 ELSE id END;
SELECT scd2.define('dumps_h', source => 'dumps', key => 'id', updated_at => 'at', strategy => 'dumps');
SELECT in_each_way($$SELECT scd2.apply('dumps_h')$$, 'SELECT id, v, tstzrange(valid_from, valid_to) FROM dumps_h',
    $$SELECT id, v, unnest(range_agg(tstzrange(at, nullif(at + '1 day', mar(15))))) FROM dumps GROUP BY id, v$$);

-- Keys that are equal in other bytes: the order must not keep them apart.
CREATE TABLE scales AS
SELECT round(id, day % 3) AS id, day AS v, mar(day) AS at FROM generate_series(1, 6) day, generate_series(1, 400) id
ORDER BY day, id;
CREATE FUNCTION chained(item text, condition text DEFAULT 'true') RETURNS text
RETURN format('SELECT id::int, v, at::timestamptz, lead(at::timestamptz) OVER (PARTITION BY id ORDER BY at)
               FROM %s WHERE %s', item, condition);
CREATE FUNCTION by_chain(item text, bounds text DEFAULT '') RETURNS text
RETURN in_each_way(format($$CREATE TABLE got AS SELECT (version).id::int, (version).v, valid_from, valid_to
                            FROM scd2.chain(NULL::%s, key => 'id', updated_at => 'at' %s)$$, item,
                          CASE WHEN bounds <> '' THEN $$, range_start => mar(2), range_end => mar(5)$$ END),
                   'TABLE got', chained(item, coalesce(nullif(bounds, ''), 'true')));
SELECT by_chain('scales');

-- A range takes its first instant and not its last, in each type of time.
CREATE TABLE edges AS
SELECT id, day AS v, mar(day) + (id % 3 - 1) * interval '1 us' AS at
FROM generate_series(1, 6) day, generate_series(1, 300) id;
CREATE TABLE local_edges AS SELECT id, v, at::timestamp FROM edges;
CREATE TABLE date_edges AS SELECT id, v, at::date FROM edges;
INSERT INTO edges VALUES (1, 0, 'infinity'), (1, 0, '-infinity');
INSERT INTO date_edges VALUES (1, 0, 'infinity'), (1, 0, '-infinity');
SELECT item, by_chain(item, 'at >= mar(2) AND at < mar(5)') FROM unnest('{edges,local_edges,date_edges}'::text[]) item;

-- An open range meets infinity.
DELETE FROM edges WHERE at = '-infinity';
SELECT left(refused($$SELECT scd2.chain(NULL::edges, key => 'id', updated_at => 'at', range_start => mar(2))$$), 66);
DELETE FROM edges WHERE at = 'infinity';

-- Views: with a condition on another time, with one that is no bound, with a column twice, and with expressions.
CREATE TABLE noted AS SELECT *, mar(nullif(id % 5, 0)) AS seen FROM edges;
CREATE VIEW by_other_time AS SELECT id, v, at FROM noted WHERE seen >= '2025-03-03' OR seen IS NULL;
CREATE VIEW with_holes AS
SELECT id, v, at FROM noted WHERE at < '2025-03-03' OR at >= '2025-03-04' AND at < '2025-03-06';
CREATE VIEW by_other_bound AS SELECT id, v, at FROM noted WHERE at > '2025-03-02' AND seen IS NOT NULL;
CREATE VIEW doubled AS SELECT id, id AS v, at, 'same'::text AS fixed FROM noted;
CREATE VIEW computed AS SELECT id, ctid::text || v AS v, at FROM noted WHERE id % 2 = 0;
SELECT item, bounds <> '', by_chain(item, bounds)
FROM unnest('{by_other_time,with_holes,by_other_bound,doubled,computed}'::text[]) item,
     unnest(ARRAY['', 'at >= mar(2) AND at < mar(5)']) bounds;

-- Partitions whose columns lie in different places, and one with no page.
CREATE TABLE parted (id int, v int, at timestamptz) PARTITION BY RANGE (at);
CREATE TABLE early (at timestamptz, gone text, v int, id int);
INSERT INTO early SELECT at, 'x', v, id FROM edges WHERE at < mar(3);
ALTER TABLE early DROP gone;
ALTER TABLE parted ATTACH PARTITION early FOR VALUES FROM (MINVALUE) TO (mar(3));
CREATE TABLE late PARTITION OF parted FOR VALUES FROM (mar(3)) TO (mar(20));
CREATE TABLE unused PARTITION OF parted DEFAULT;
INSERT INTO parted SELECT * FROM edges WHERE at >= mar(3);
SELECT by_chain('parted');
SELECT by_chain('parted', 'at >= mar(2) AND at < mar(5)');

-- Privileges and policies hold, also a policy that looks like a range.
CREATE ROLE regress_scd2_pages;
GRANT ALL ON SCHEMA page_scans TO regress_scd2_pages;
SET ROLE regress_scd2_pages;
SELECT refused($$SELECT scd2.chain(NULL::edges, key => 'id', updated_at => 'at')$$);
RESET ROLE;
GRANT SELECT ON edges, parted TO regress_scd2_pages;
ALTER TABLE edges ENABLE ROW LEVEL SECURITY;
ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
CREATE POLICY recent ON edges USING (at >= '2025-03-04');
CREATE POLICY even ON parted USING (id % 2 = 0);
SET ROLE regress_scd2_pages;
SELECT by_chain('edges');
SELECT by_chain('parted');
RESET ROLE;
DROP OWNED BY regress_scd2_pages;
DROP ROLE regress_scd2_pages;

-- A scan within a scan, which fails, leaves the outer one as it was.
CREATE FUNCTION after_failure(v int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    PERFORM refused($q$SELECT scd2.chain(NULL::date_edges, key => 'id', updated_at => 'at')$q$);
    RETURN v;
END $$;
CREATE VIEW nested AS SELECT id, after_failure(v) AS v, at FROM parted WHERE id = 1;
SELECT by_chain('nested');
