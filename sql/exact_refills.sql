-- Rows that are gone although the counts of their day do not show it, and rows that only seem to be.
\a\t
CALL begin_test('exact_refills');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, w text, at timestamptz, seq int, gone boolean);

-- Starts anew, with an empty source.
CREATE PROCEDURE restart(options text) LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h;
    DELETE FROM log;
    EXECUTE format($q$SELECT scd2.define('h', source => 'log', strategy => 'log', time_zone => 'UTC', key => 'id',
                                         updated_at => 'at', deleted_when => 'gone', %s)$q$, options);
END $$;

-- Adds rows, by default to an emptied source, and merges. It gives the history of key 1, or the refusal.
CREATE FUNCTION load(rows text, empties boolean DEFAULT true) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    DELETE FROM log WHERE empties;
    EXECUTE 'INSERT INTO log ' || rows;
    outcome := split_part(refused($q$CALL scd2.merge('h')$q$), E'\n', 1);
    RETURN CASE outcome WHEN 'NOT REFUSED' THEN (SELECT history('h WHERE id = 1', 'concat(v, w)'))
                ELSE outcome END;
END $$;

-- A day is refilled with as many other rows, or with more. The row of key 1 that folded there is missed.
CALL restart($$check_cols => 'v'$$);
SELECT load($$VALUES (1, 'a', NULL, mar(1)), (1, 'a', NULL, mar(5))$$);
SELECT load($$VALUES (1, 'b', NULL, mar(3)), (2, 'x', NULL, mar(5))$$);
SELECT load($$SELECT id, 'x', NULL, mar(5) FROM generate_series(3, 500) id$$, empties => false);
SELECT split_part(refused($$CALL scd2.merge('h', mar(3), mar(4))$$), E'\n', 1);

-- That is remembered once the other rows are merged, until the row is back.
SELECT load($$SELECT id, 'x', NULL, mar(5) FROM generate_series(2, 500) id$$);
SELECT load($$VALUES (1, 'b', NULL, mar(3)), (501, 'x', NULL, mar(5))$$, empties => false);
SELECT load($$VALUES (1, 'a', NULL, mar(5))$$, empties => false);

-- All rows but one come again.
CALL restart($$check_cols => 'v'$$);
SELECT load($$SELECT id, 'a', NULL, mar(day) FROM generate_series(1, 500) id, (VALUES (1), (5)) days (day)$$);
SELECT load($$SELECT id, 'a', NULL, mar(5) FROM generate_series(2, 501) id UNION ALL SELECT 1, 'b', NULL, mar(3)$$);

-- A day is emptied, and gets a fifth of its rows back among many others. Each of twelve such days is seen to lack some.
CREATE FUNCTION refilled(first int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL restart($o$check_cols => 'v'$o$);
    PERFORM load(format('SELECT id, ''a'', NULL, mar(day) FROM (VALUES (1), (5)) days (day), '
                        '(SELECT 1 UNION ALL SELECT generate_series(%1$s, %1$s + 48)) keys (id)', first));
    RETURN load(format('SELECT id, ''a'', NULL, mar(5) FROM generate_series(%1$s + 39, %1$s + 99) id '
                       'UNION ALL SELECT 1, ''b'', NULL, mar(3)', first));
END $$;
SELECT refilled(100 * n), count(*) FROM generate_series(1, 12) n GROUP BY 1 ORDER BY 1;

-- A day whose rows are all corrected, and that grows, has lost none. Nor has it under another type of key.
CALL restart($$check_cols => 'v'$$);
SELECT load($$VALUES (1, 'a', NULL, mar(1)), (1, 'a', NULL, mar(5)), (-1, 'a', NULL, mar(5))$$);
UPDATE log SET w = '!' WHERE at = mar(5);
SELECT load($$SELECT id, 'x', NULL, mar(5) FROM generate_series(2, 500) id UNION ALL SELECT 1, 'b', NULL, mar(3)$$,
            empties => false);
BEGIN;
ALTER TABLE log ALTER id TYPE numeric;
ALTER TABLE h ALTER id TYPE numeric;
SELECT load($$VALUES (1, 'c', NULL, mar(4))$$, empties => false);
ROLLBACK;

-- A load that came twice is taken out again.
CALL restart($$check_cols => 'v'$$);
SELECT load($$SELECT id, 'a', NULL, mar(day)
              FROM generate_series(1, 3) id, (VALUES (1), (5), (5)) days (day)$$);
SELECT load($$SELECT id, 'a', NULL, mar(day) FROM generate_series(1, 3) id, (VALUES (1), (5)) days (day)
              UNION ALL SELECT 1, 'b', NULL, mar(3)$$);

-- Single duplicates cannot be told from other rows. One prune says that the day is whole.
SELECT load($$VALUES (3, 'a', NULL, mar(4)), (4, 'a', NULL, mar(4)), (4, 'a', NULL, mar(4))$$, empties => false);
DELETE FROM log WHERE ctid = (SELECT max(ctid) FROM log WHERE id = 4);
INSERT INTO log VALUES (2, 'b', NULL, mar(3));
SELECT refused($$CALL scd2.merge('h')$$);
SELECT inserted, updated, deleted FROM scd2.apply('h', mar(4), mar(5), prune => true);
SELECT load($$VALUES (1, 'c', NULL, mar(2))$$, empties => false);
SELECT history('h WHERE id = 2');

-- A late row equals the next version, whose row is gone.
CALL restart($$check_cols => 'v'$$);
SELECT load($$VALUES (1, 'a', NULL, mar(1)), (1, 'b', NULL, mar(5))$$);
SELECT load($$VALUES (1, 'b', NULL, mar(3))$$);
SELECT load($$VALUES (1, 'b', NULL, mar(5))$$, empties => false);

-- The newest instant comes in several loads. Each must rank above the last, since a row that folded may win.
CALL restart($$check_cols => 'v', order_by => 'seq DESC'$$);
SELECT load($$VALUES (1, 'a', NULL, mar(1), 9), (1, 'a', NULL, mar(5), 5), (2, 'a', NULL, mar(5), 7)$$);
SELECT load($$VALUES (1, 'b', NULL, mar(5), 6)$$);
SELECT load($$VALUES (1, 'b', NULL, mar(5), NULL)$$);
SELECT load($$VALUES (1, 'b', NULL, mar(5), 4)$$);

-- The same for a row that only brings a value.
CALL restart($$check_cols => 'v', order_by => 'seq', update_cols => 'w'$$);
SELECT load($$VALUES (1, 'a', '1', mar(1), 1), (1, 'a', '3', mar(5), 3)$$);
SELECT load($$VALUES (1, 'a', '2', mar(5), 2)$$);
SELECT load($$VALUES (1, 'a', '4', mar(5), 4)$$);

-- A day's partial rows may come in several loads, but only in order.
CALL restart($$check_cols => 'v, w', partial_cols => 'v, w', grain => 'day'$$);
SELECT load($$VALUES (1, 'a', '1', mar(1)), (1, 'b', '1', mar(5, 10))$$);
SELECT load($$VALUES (1, NULL, '2', mar(5, 9))$$);
SELECT load($$VALUES (1, NULL, '2', mar(5, 9)), (1, 'c', NULL, mar(5, 11))$$);
SELECT load($$VALUES (1, NULL, '2', mar(5, 11))$$);

-- A day's new winner takes back the value that the last one gave, and the value before that is gone.
CALL restart($$check_cols => 'v', update_cols => 'w', grain => 'day'$$);
SELECT load($$VALUES (1, 'a', '1', mar(1)), (1, 'a', '2', mar(5, 10))$$);
SELECT load($$VALUES (1, 'b', '3', mar(5, 11))$$);
CALL restart($$check_cols => 'v', overwrite_cols => 'w', grain => 'day'$$);
SELECT load($$VALUES (1, 'a', '1', mar(1)), (1, 'b', '2', mar(5, 10))$$);
SELECT load($$VALUES (1, NULL, NULL, mar(5, 11), NULL, true)$$);

-- A run on a range takes a value from a later row, which then changes back.
CALL restart($$check_cols => 'v'$$);
SELECT load($$VALUES (1, 'a', NULL, mar(1)), (1, 'a', NULL, mar(5)), (2, 'a', NULL, mar(7))$$);
UPDATE log SET v = 'slip' WHERE at = mar(5);
INSERT INTO log VALUES (1, 'b', NULL, mar(3));
CALL scd2.merge('h', mar(3), mar(4));
SELECT history('h WHERE id = 1');
UPDATE log SET v = 'a' WHERE at = mar(5);
CALL scd2.merge('h');
SELECT history('h WHERE id = 1');

-- Or from an earlier one.
CALL restart($$check_cols => 'v', update_cols => 'w'$$);
SELECT load($$VALUES (1, 'a', '1', mar(1)), (1, 'a', '2', mar(2)), (1, 'a', '5', mar(5))$$);
UPDATE log SET w = 'slip' WHERE at = mar(2);
INSERT INTO log VALUES (1, 'b', '3', mar(3));
CALL scd2.merge('h', mar(3), mar(4));
UPDATE log SET w = '2' WHERE at = mar(2);
CALL scd2.merge('h');
SELECT history('h', 'v || w');
DROP TABLE h;

-- A column is dropped and added again behind a view, a query or a list, under its own name or another.
CREATE TABLE base (id int, at date, tier text, unused int);
CREATE TABLE other (id int, at date, tier text);
INSERT INTO base VALUES (1, '2025-03-01', 'gold', 1), (1, '2025-03-05', 'tin', 1);
CREATE VIEW shown AS SELECT id, at, tier AS level FROM base;
SELECT count(scd2.define(name, source => source, source_query => query, key => 'id', updated_at => 'at'))
FROM (VALUES ('by_view', 'shown', NULL), ('by_list', 'base, other', NULL),
             ('by_query', NULL, 'SELECT id, at, tier FROM base'),
             ('by_formula', NULL, 'SELECT id, at, upper(tier) AS loud FROM base')) sources (name, source, query);
CREATE VIEW runs AS
SELECT name, left(refused(format('CALL scd2.merge(%L)', name)), 45)
FROM unnest('{by_view,by_list,by_query,by_formula}'::text[]) name;
TABLE runs;
ALTER TABLE base DROP tier CASCADE, ADD tier text;
CREATE VIEW shown AS SELECT id, at, tier AS level FROM base;
TABLE runs;
UPDATE base SET tier = CASE at WHEN '2025-03-01' THEN 'gold' ELSE 'tin' END;
TABLE runs;

-- A column that the source does not show is of no concern, though old rows are gone. Only a formula might use it.
DELETE FROM base WHERE tier = 'gold';
ALTER TABLE base DROP unused, ADD unused int DEFAULT 1;
TABLE runs;

-- One source of a list loses a column that the other keeps.
ALTER TABLE base DROP tier CASCADE;
SELECT left(refused($$CALL scd2.merge('by_list')$$), 45);

-- A run sums up the rows that it reads, in the source's types. The next catch-up comes to the same sums.
CREATE TABLE wide AS
SELECT n % 50 AS id, n AS v, repeat('x', n % 40) AS note, mar(1) + n * interval '5 min' AS at
FROM generate_series(1, 2000) n;
CREATE TABLE widened (id bigint, v numeric, note text, valid_from timestamp, valid_to timestamp);
CREATE FUNCTION rereads(target text) RETURNS SETOF bigint LANGUAGE sql AS $$
    SELECT scd2.define(target, source => 'wide', key => 'id', updated_at => 'at', on_schema_change => 'ignore');
    SELECT scd2.apply(target::regclass, mar(1), mar(20));
    SELECT rows_read FROM scd2.apply(target::regclass)
$$;
SELECT rereads('widened');

-- Extension only
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 1e9;
SET min_parallel_table_scan_size = 0;
SELECT rereads('divided');
