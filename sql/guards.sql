-- Runs that are refused, and leave the target as it was.
\a\t
CALL begin_test('guards');
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'b', mar(3)), (1, 'c', mar(5)), (2, 'x', mar(4));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', grain => 'day',
                   valid_to_current => '2100-01-01');

-- Rows with no proper time. A range cannot see a NULL; a first catch-up, a full refresh and a backfill do.
INSERT INTO log VALUES (9, 'bad', NULL);
SELECT refused($$CALL scd2.merge('h')$$);
CALL scd2.backfill('h');
CALL scd2.merge('h', mar(1), mar(9));
SELECT row_versions('h') AS before \gset
SELECT refused($$CALL scd2.merge('h', full_refresh => true, force => true)$$);
UPDATE log SET at = 'infinity' WHERE id = 9;
SELECT refused($$CALL scd2.merge('h')$$);
UPDATE log SET at = '-infinity' WHERE id = 9;
SELECT refused($$CALL scd2.merge('h', range_end => mar(9))$$);
UPDATE log SET at = '2100-01-01' WHERE id = 9;
SELECT refused($$CALL scd2.merge('h')$$);
DELETE FROM log WHERE id = 9;

-- A trimmed log must not take the history with it.
DELETE FROM log WHERE at < mar(4);
SELECT refused($$CALL scd2.merge('h', full_refresh => true)$$);
SELECT refused($$CALL scd2.merge('h', mar(1), mar(9), prune => true)$$);
SELECT refused($$CALL scd2.merge('h', mar(3), mar(4), prune => true)$$);
INSERT INTO log VALUES (3, 'old', mar(1) - interval '1 year');
SELECT refused($$CALL scd2.merge('h', mar(3), mar(4), prune => true)$$);
SELECT refused($$CALL scd2.merge('h', full_refresh => true)$$);
SELECT row_versions('h') = :'before';

-- The guards look at the whole source, so a key that has left it can be pruned.
CALL scd2.merge('h', mar(3), mar(5), prune => true, key_filter => 'id = 1');
CALL scd2.merge('h', full_refresh => true, force => true);
SELECT history('h');

-- Any listed source may have been trimmed.
CREATE TABLE other (LIKE log);
INSERT INTO other VALUES (7, 'p', mar(2)), (7, 'q', mar(6));
SELECT scd2.define('both_h', source => 'log, other', key => 'id', updated_at => 'at');
CALL scd2.merge('both_h');
DELETE FROM other WHERE v = 'p';
SELECT refused($$CALL scd2.merge('both_h', mar(1), mar(9), prune => true)$$);

-- Two stored versions of a key with one start.
DROP INDEX h_id_valid_from_idx;
INSERT INTO h SELECT * FROM h WHERE id = 2;
SELECT refused($$CALL scd2.merge('h', mar(4), mar(5), force => true)$$);

-- max_delete_fraction, for a run over a log.
CREATE TABLE feed AS SELECT id, false AS gone, mar(1) AS at FROM generate_series(1, 10) id;
SELECT scd2.define('feed_h', source => 'feed', key => 'id', updated_at => 'at', deleted_when => 'gone',
                   max_delete_fraction => 0.2);
CALL scd2.merge('feed_h');
INSERT INTO feed SELECT id, true, mar(2) FROM generate_series(1, 2) id;
CALL scd2.merge('feed_h');
INSERT INTO feed SELECT id, true, mar(3) FROM generate_series(3, 4) id;
SELECT refused($$CALL scd2.merge('feed_h')$$);
CALL scd2.merge('feed_h', force => true);
-- Stored deletions do not count.
CALL scd2.merge('feed_h', mar(1), mar(9));
