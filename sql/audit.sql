-- scd2.audit: a merge that is taken back if it fails its checks, and can be replayed.
\a\t
CALL begin_test('audit');
CREATE TABLE log (id int, v int, at timestamptz);
INSERT INTO log VALUES (1, 10, mar(1)), (NULL, 20, mar(1)), (3, 30, mar(1));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', grain => 'day', check_cols => 'v');
CREATE VIEW kept AS SELECT relname, relacl IS NULL OR cardinality(relacl) = 1 AS is_private FROM pg_class
WHERE relnamespace = 'audit'::regnamespace AND relkind = 'r' AND relname LIKE '%\_\_%' ORDER BY 1;
ALTER DEFAULT PRIVILEGES IN SCHEMA audit GRANT SELECT ON TABLES TO PUBLIC;

-- A pass leaves nothing behind.
SELECT run_id, status, inserted FROM scd2.audit('h', checks => ARRAY['SELECT FROM h WHERE v < 0']);
SELECT count(*) FROM kept;

-- A failure leaves the target, its marks and the transaction as they were.
INSERT INTO log VALUES (1, 11, mar(5)), (NULL, -21, mar(5)), (3, 31, mar(9));
SELECT row_versions('h') AS before \gset
BEGIN;
SELECT run_id, status, rows_read, inserted
FROM scd2.audit('h', mar(5), mar(6), checks => ARRAY['SELECT WHERE false', 'SELECT * FROM h WHERE v < 0;']);
COMMIT;
SELECT row_versions('h') = :'before', status_of('h');
SELECT run_id, status FROM scd2.runs WHERE target = 'h'::regclass ORDER BY 1;
TABLE kept;
SELECT id, v FROM h__2_source ORDER BY id;
SELECT history('h__2');

-- The copies replay the run, whatever has happened since.
UPDATE log SET v = abs(v);
CALL scd2.merge('h');
SELECT action, (version).id, (version).v FROM scd2.diff(NULL::h__2);
CALL scd2.merge('h__2');
SELECT history('h__2');
DROP TABLE h__2, h__2_source;

-- A refused merge fails the audit, and its replay is refused in the same way.
INSERT INTO log VALUES (1, 12, mar(10)), (1, 13, mar(10));
SELECT status FROM scd2.audit('h');
SELECT refused($$CALL scd2.merge('h__5')$$);
DELETE FROM log WHERE at <> mar(9);
SELECT status FROM scd2.audit('h', mar(5), mar(10), prune => true);
SELECT refused($$CALL scd2.merge('h__7')$$);

-- So does a broken history.
UPDATE h SET valid_to = mar(7) WHERE v = 10;
SELECT status FROM scd2.audit('h');

-- Current state is replayed at the run's time, with the keys that were missing.
CREATE TABLE things AS SELECT id, 'a' AS v FROM generate_series(1, 3) id;
SELECT scd2.define('state', source => 'things', key => 'id', strategy => 'check', hard_deletes => 'invalidate',
                   on_schema_change => 'append_new_columns');
CALL scd2.merge('state', as_of => mar(1));
DELETE FROM things WHERE id = 3;
ALTER TABLE things ADD w int;
UPDATE things SET w = 1 WHERE id = 1;
SET client_min_messages = error;
SELECT 'state__' || run_id AS copy FROM scd2.audit('state', as_of => mar(2), checks => '{SELECT}') \gset
RESET client_min_messages;
SELECT columns_of('state');
CALL scd2.merge(:'copy');
SELECT history(:'copy', 'w');

-- A check that is wrong is an error, not a finding.
SELECT refused(format($$SELECT scd2.audit('state', checks => ARRAY[%L])$$, c))
FROM unnest(ARRAY['DELETE FROM state', 'SELECT nothing FROM state', 'SELECT FROM state WHERE id / 0 = 1', NULL]) c;
