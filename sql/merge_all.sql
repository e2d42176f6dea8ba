-- scd2.merge_all, and the failures that scd2.status shows.
\a\t
\set SHOW_CONTEXT never
CALL begin_test('merge_all');
CREATE TABLE log AS SELECT 1 AS id, 'a' AS v, mar(1) AS at;
CREATE TABLE other AS TABLE log;
CREATE FUNCTION follow(target text, query text) RETURNS regclass
RETURN scd2.define(target, source_query => query, key => 'id', strategy => 'check');

-- The names sort against the order: through a function, a query, and two views.
SELECT scd2.define('z', source => 'log', key => 'id', updated_at => 'at');
SELECT scd2.create_views('z');
CREATE VIEW z_values AS SELECT id, v FROM z_current;
SELECT scd2.define('"Y"', source => 'z_values', key => 'id', strategy => 'check');
SELECT follow('"X"', 'SELECT o.id, y.v FROM other o, (other p JOIN "Y" y USING (id)) WHERE y.valid_to IS NULL');
SELECT scd2.create_views('"X"');
SELECT follow('"W"', $$SELECT id, v FROM "X_as_of"('9999-01-01')$$);
SELECT scd2.define('zz', source => 'other', key => 'id', updated_at => 'at');
SELECT name, upstream FROM scd2_engine.merge_order('merge_all.%');
SET client_min_messages = warning;
CALL scd2.merge_all('merge_all.%');
SELECT v FROM "W";

-- What a query reads. Columns, strings, comments and CTEs with a target's name are no reason to wait.
SELECT query, ARRAY(SELECT object::regclass::text COLLATE "C"
                    FROM scd2_engine.objects_read(jsonb_build_object('source_query', query, 'search_path', 'merge_all'))
                    WHERE class = 'pg_class'::regclass ORDER BY 1)
FROM unnest(ARRAY[
    'TABLE z', 'select * from ONLY Merge_All . "z"', 'SELECT DISTINCT * FROM z;', 'SELECT 1 FROM ONLY (z), ONLY zz',
    'SELECT 1 AS n FROM log WHERE id IN (SELECT id FROM z) UNION SELECT 2 FROM zz',
    'SELECT z.id, v IS DISTINCT FROM zz AS differs FROM (SELECT *, v AS zz FROM log) z',
    $$SELECT 'it''s FROM z' AS a, E'\' FROM z' AS b /* FROM z */ FROM log -- , z$$,
    'WITH z AS (SELECT * FROM log), zz (n) AS MATERIALIZED (TABLE zz) SELECT n FROM z, zz',
    'SELECT action FROM scd2.changes(NULL::z)', 'TABLE z_values', 'SELECT no_longer FROM z']) query;

-- A failure stops what reads that target, and nothing else. It leaves no text behind.
INSERT INTO log VALUES (1, 'b', mar(2)), (1, 'c', mar(2));
INSERT INTO other VALUES (2, 'b', mar(2));
CREATE TABLE before AS SELECT target, last_run_at FROM scd2.status;
CREATE VIEW shown AS SELECT target, s.last_run_at > b.last_run_at AS ran, last_failed_at IS NOT NULL AS failed
                     FROM scd2.status s JOIN before b USING (target)
                     WHERE target::text !~ '\.' ORDER BY target::text COLLATE "C";
CALL scd2.merge_all('merge_all.%');
TABLE shown;
SELECT range, status, rows_read, inserted, duration FROM scd2.runs
WHERE target = 'z'::regclass ORDER BY run_id DESC LIMIT 1;

-- A success clears it. The pattern may be written with or without quotes.
DELETE FROM log WHERE v = 'c';
CALL scd2.merge_all('merge_all.z');
CALL scd2.merge_all('merge_all."Y"');
CALL scd2.merge_all('merge_all.X');
TABLE shown;

-- A deferred constraint fails only its own target.
CREATE TABLE allowed (v text PRIMARY KEY);
ALTER TABLE z ADD FOREIGN KEY (v) REFERENCES allowed DEFERRABLE INITIALLY DEFERRED NOT VALID;
INSERT INTO log VALUES (2, 'd', mar(3));
INSERT INTO other VALUES (3, 'd', mar(3));
CALL scd2.merge_all('merge_all.z%');
SELECT count(*) FROM zz;

-- A target may read itself, but not one that reads it.
SELECT scd2.set_option('zz', 'source_query', 'SELECT * FROM other WHERE id NOT IN (SELECT -id FROM zz)');
CALL scd2.merge_all('merge_all.zz');
SELECT scd2.set_option('"Y"', 'source_query', 'SELECT id, v FROM "X_current"');
CALL scd2.merge_all('merge_all.%');

CALL scd2.merge_all('z');
BEGIN;
CALL scd2.merge_all('merge_all.zz');
ROLLBACK;

-- A failed audit shows too, and its evidence is not merged.
SELECT status FROM scd2.audit('zz', checks => '{SELECT 1}');
SELECT last_failed_at = last_run_at FROM scd2.status WHERE target = 'zz'::regclass;
SELECT name FROM scd2_engine.merge_order('merge_all.zz%');
