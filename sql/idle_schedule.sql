-- A merge_all that finds nothing to merge fails, so that its schedule does.
\a\t
SET client_min_messages = warning;
CALL begin_test('idle_schedule');
CREATE TABLE s AS SELECT 1 AS id, 'a' AS v;
SELECT scd2.define('idle_h', source => 's', key => 'id');
\set SHOW_CONTEXT never
CALL scd2.merge_all('idle_h');
\echo :SQLSTATE
CALL scd2.merge_all('idle_schedule.%');
SELECT count(*) FROM idle_h;
