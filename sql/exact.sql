-- A catch-up merges the days whose source rows have changed, however late that was, and no others.
\a\t
CALL begin_test('exact');
SET client_min_messages = warning;
CREATE FUNCTION catch_up(target regclass) RETURNS text LANGUAGE sql AS $$
    SELECT format('%s: %s read', brief(tstzmultirange(range)), rows_read) FROM scd2.apply(target)
$$;
CREATE TABLE log AS SELECT 2 AS id, 'z' AS v, mar(day, 12) AS at FROM generate_series(1, 20) day;
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'c', mar(12));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', keep_undo => 3);
SELECT scd2.define('queried', source_query => 'SELECT id, upper(v) AS v, at FROM log', key => 'id',
                   updated_at => 'at');
SELECT catch_up('h'), catch_up('queried');
SELECT catch_up('h'), catch_up('queried');

-- One row is late, and another is corrected in place.
INSERT INTO log VALUES (1, 'b', mar(5));
UPDATE log SET v = 'd' WHERE v = 'c';
SELECT action, count(*) FROM scd2.diff(NULL::h) GROUP BY 1 ORDER BY 1;
SELECT catch_up('h'), catch_up('queried');
SELECT history('h WHERE id = 1'), history('queried WHERE id = 1'), status_of('h');

-- A row that left removes nothing. One that takes its place is found, though the count is the same.
DELETE FROM log WHERE v = 'b';
SELECT catch_up('h');
UPDATE log SET id = 3 WHERE at = mar(7, 12);
SELECT catch_up('h');
SELECT history('h WHERE id <> 2');

-- So are values that trade rows, or columns.
CREATE TABLE pairs (id int, v text, w text, at timestamptz);
INSERT INTO pairs VALUES (1, 'a', NULL, mar(1)), (2, 'b', NULL, mar(1)), (3, 'c', NULL, mar(9));
SELECT inserted FROM scd2.apply(scd2.define('pairs_h', source => 'pairs', key => 'id', updated_at => 'at'));
UPDATE pairs SET id = 3 - id WHERE id < 3;
SELECT catch_up('pairs_h');
UPDATE pairs SET v = w, w = v WHERE id = 1;
SELECT catch_up('pairs_h');

-- A run on a range counts as merged what it covers, even in parts of a day.
INSERT INTO log SELECT 4, hour::text, mar(21, hour) FROM generate_series(0, 71, 6) hour;
CALL scd2.merge('h', mar(21), mar(21, 7));
CALL scd2.merge('h', mar(21, 7), mar(22, 3));
CALL scd2.merge('h', mar(22, 3), mar(23, 3));
SELECT catch_up('h');
INSERT INTO log VALUES (5, 'a', mar(2)), (5, 'b', mar(3));
CALL scd2.backfill('h', mar(1), mar(4), batch => '1 day');
SELECT catch_up('h');
INSERT INTO log VALUES (5, 'c', mar(4));
CALL scd2.merge('queried', full_refresh => true, force => true);
SELECT catch_up('queried');

-- A run that is rolled back, or filtered by key, hides nothing from the next.
BEGIN;
SELECT catch_up('h');
ROLLBACK;
CALL scd2.merge('h', key_filter => 'id = 1');
SELECT catch_up('h');

-- Nor does one that merged a value which the source then takes back.
UPDATE log SET v = 'wrong' WHERE id = 5;
CALL scd2.merge('h', mar(2), mar(3), key_filter => 'id = 5');
CALL scd2.merge('h', mar(3), mar(3, 1));
CALL scd2.merge('h', key_filter => 'id = 5');
UPDATE log SET v = chr(95 + extract(day FROM at)::int) WHERE id = 5;
SELECT catch_up('h');
SELECT history('h WHERE id = 5');
INSERT INTO log VALUES (6, 'a', mar(6));
CALL scd2.merge('h');
CALL scd2.undo('h');
SELECT catch_up('h');
DELETE FROM log WHERE id = 6;

-- Values are compared, and not how they are stored or shown.
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE kinds AS
SELECT 1 AS id, 'calm'::mood AS mood, ARRAY['cross'::mood] AS moods, 1.0 AS n, 0.1::float8 + 0.2 AS f,
       'inf'::float8 - 'inf' AS nan, interval '1 day' AS span, '\x00'::bytea AS bytes, '{"a": 1}'::json AS doc,
       point(1, 2) AS place, ARRAY[mar(1)] AS times, repeat('long', 5000) AS long, mar(1) AS at;
SELECT inserted FROM scd2.apply(scd2.define('kinds_h', source => 'kinds', key => 'id', updated_at => 'at'));
VACUUM FULL kinds;
ALTER TABLE kinds ALTER long SET STORAGE EXTERNAL, ADD empty int;
UPDATE kinds SET long = long || '', nan = 'NaN';
BEGIN;
SET LOCAL TimeZone = 'Asia/Tokyo';
SET LOCAL DateStyle = 'German';
SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL extra_float_digits = -3;
SET LOCAL bytea_output = 'escape';
SELECT catch_up('kinds_h');
COMMIT;
UPDATE kinds SET n = 1.00;
SELECT catch_up('kinds_h');
UPDATE kinds SET long = long || '!';
SELECT catch_up('kinds_h');

-- Days are those of the definition's zone, and a bucket is merged whole.
CREATE TABLE few AS SELECT 1 AS id, day::text AS v, mar(day, 20) AS at FROM generate_series(1, 20) day;
SELECT inserted FROM scd2.apply(scd2.define('tokyo', source => 'few', key => 'id', updated_at => 'at',
                                            time_zone => 'Asia/Tokyo'));
SELECT inserted FROM scd2.apply(scd2.define('weekly', source => 'few', key => 'id', updated_at => 'at',
                                            grain => 'week'));
UPDATE few SET v = 'new' WHERE v = '5';
SELECT catch_up('tokyo'), catch_up('weekly');

-- Time before begin_at, or that has expired, is left alone.
SELECT inserted FROM scd2.apply(scd2.define('later', source => 'few', key => 'id', updated_at => 'at',
                                            begin_at => '2025-03-03 22:00Z'));
UPDATE few SET v = 'newer' WHERE at IN (mar(3, 20), mar(4, 20));
SELECT catch_up('later');
CALL scd2.expire('later', mar(10));
UPDATE few SET v = 'newest' WHERE at IN (mar(4, 20), mar(11, 20));
SELECT catch_up('later');

-- A change of an option that bears on results has all read again, and so has an emptied target.
SELECT scd2.set_option('h', 'on_schema_change', 'fail');
SELECT catch_up('h');
SELECT scd2.set_option('h', 'check_cols', 'v');
SELECT catch_up('h');
SELECT history('h WHERE id = 2');
TRUNCATE queried;
SELECT catch_up('queried');

-- With a lookback a catch-up goes by its mark. Taking that back finds what it missed.
SELECT scd2.set_option('tokyo', 'lookback', '1 day');
INSERT INTO few VALUES (2, 'late', mar(2));
SELECT inserted FROM scd2.apply('tokyo');
SELECT scd2.set_option('tokyo', 'lookback', NULL);
SELECT inserted FROM scd2.apply('tokyo', force => true);

-- The option prune removes what has left, from the source's oldest row on. The argument overrides it.
CREATE TABLE whole AS SELECT 1 AS id, day::text AS v, mar(day) AS at FROM generate_series(1, 6) day;
INSERT INTO whole VALUES (2, 'x', mar(2, 12));
SELECT inserted FROM scd2.apply(scd2.define('pruned', source => 'whole', key => 'id', updated_at => 'at',
                                            prune => true));
DELETE FROM whole WHERE v IN ('1', '2', '4');
SELECT count(*) FROM scd2.diff(NULL::pruned, prune => false);
CALL scd2.merge('pruned', prune => false);
SELECT catch_up('pruned');
SELECT catch_up('pruned');
DELETE FROM whole WHERE v = '5';
CALL scd2.merge('pruned', mar(5), mar(7));
DELETE FROM whole;
SELECT catch_up('pruned');
SELECT history('pruned');

-- A dump that lost rows was corrected, unless it is the oldest, which retention may be cutting.
CREATE TABLE dumps AS
SELECT id, 'a' AS v, mar(day) AS at FROM generate_series(1, 4) id, generate_series(1, 4) day;
SELECT inserted FROM scd2.apply(scd2.define('dumps_h', source => 'dumps', key => 'id', updated_at => 'at',
                                            strategy => 'dumps'));
DELETE FROM dumps WHERE (id, at) IN ((1, mar(1)), (2, mar(3)));
CALL scd2.merge('dumps_h');
SELECT scd2.set_option('dumps_h', 'on_tie', 'pick');
CALL scd2.merge('dumps_h');
SELECT history('dumps_h WHERE id < 3');

-- Extension only
-- Sums that another edition's hash made say nothing, so all is merged once.
UPDATE scd2.targets SET state = jsonb_set(state, '{slices,hash}', '"other"') WHERE target = 'pairs_h'::regclass;
SELECT catch_up('pairs_h');
SELECT catch_up('pairs_h');
