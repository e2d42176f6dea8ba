-- Merging ranges of a log, and the previews.
\a\t
CALL begin_test('logs');
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(2, 8)), (1, 'b', mar(2, 20)), (1, 'c', mar(5)), (1, 'd', mar(9)), (2, 'x', mar(1)),
                       (3, 'p', mar(6));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', grain => 'day');
CREATE VIEW changes AS
SELECT action, (version).v AS new, brief((version).valid_from) AS starts, brief((version).valid_to) AS ends,
       (stored).v AS old
FROM scd2.diff(NULL::h, mar(3), mar(8), prune => true);

-- Ranges in any order. The last row of a bucket wins, at its own instant.
CALL scd2.merge('h', mar(9), mar(10));
CALL scd2.merge('h', range_end => mar(3));
SELECT history('h');
SELECT history('scd2.snapshot_range(NULL::h, mar(4), mar(7))');
SELECT brief(tstzmultirange(range)), status, rows_read, inserted, updated, deleted FROM scd2.apply('h', mar(4), mar(7));
SELECT history('scd2.snapshot_range(NULL::h, mar(4), mar(7))');
SELECT history('h');

-- A repeated run writes nothing.
SELECT row_versions('h') AS before \gset
CALL scd2.merge('h', range_start => mar(1));
CALL scd2.merge('h', full_refresh => true);
SELECT row_versions('h') = :'before';

-- Without prune, a version goes only where the source has an event of its bucket.
UPDATE log SET at = mar(7) WHERE v = 'c';
DELETE FROM log WHERE v = 'p';
SELECT ctid AS place FROM h WHERE id = 2 \gset
CALL scd2.merge('h', mar(3), mar(8));
SELECT history('h');
TABLE changes;
CALL scd2.merge('h', mar(3), mar(8), prune => true);
SELECT history('h');
TABLE changes;
SELECT ctid = :'place' AS other_key_is_untouched FROM h WHERE id = 2;

-- A stored event that is later in its bucket beats the source, unless it is pruned. The source wins a draw.
DELETE FROM log WHERE v = 'b';
UPDATE log SET v = 'D' WHERE v = 'd';
CALL scd2.merge('h', mar(1), mar(10));
SELECT history('h');
CALL scd2.merge('h', mar(1), mar(10), prune => true);
SELECT history('h');

-- The previews write nothing.
INSERT INTO log VALUES (1, 'e', mar(7, 6));
BEGIN READ ONLY;
TABLE changes;
SELECT history('scd2.snapshot_range(NULL::h)');
SELECT refused($$CALL scd2.merge('h')$$);
ROLLBACK;

-- A merge never commits.
BEGIN;
CALL scd2.merge('h', mar(7), mar(8));
ROLLBACK;
SELECT count(*) FROM changes;

-- Without a grain, every row is a version.
SELECT scd2.define('every', source => 'log', key => 'id', updated_at => 'at');
INSERT INTO log VALUES (2, 'y', mar(1) + '1 microsecond');
CALL scd2.merge('every');
SELECT history('every');

-- In a key, NULL equals NULL and nothing else, and parts do not run together.
CREATE TABLE pairs (a text, b text, v int, at timestamptz);
INSERT INTO pairs SELECT a, b, day, mar(day)
FROM (VALUES (NULL, NULL), (NULL, ''), ('', NULL), ('', ''), ('ab', 'c'), ('a', 'bc'), ('a|', 'b'),
             ('a', '|b')) k (a, b), generate_series(1, 2) day;
SELECT scd2.define('pairs_h', source => 'pairs', key => 'a, b', updated_at => 'at');
CALL scd2.merge('pairs_h', mar(2), mar(3));
CALL scd2.merge('pairs_h', mar(1), mar(2));
SELECT history('pairs_h', key => '(a, b)');

SELECT refused($$CALL scd2.merge(NULL)$$);
SELECT refused($$CALL scd2.merge('log')$$);
SELECT refused($$CALL scd2.merge('h', mar(1), mar(2), full_refresh => true)$$);
SELECT refused($$CALL scd2.merge('h', as_of => mar(1))$$);
SELECT refused($$SELECT * FROM scd2.diff('h'::regclass)$$);
