-- Many runs in one transaction, and many holes in the coverage.
\a\t
CALL begin_test('many_runs');
CREATE TABLE log AS SELECT 1 AS id, day AS v, mar(day, 12) AS at FROM generate_series(1, 199) day;
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', grain => 'day', keep_undo => 1);
CREATE VIEW coverage AS
SELECT (SELECT count(*) FROM unnest(missing)) AS holes,
       range_merge(covered) = tstzrange(mar(1), mar(199, 12), '[]') AS spans_the_log
FROM scd2.status WHERE target = 'h'::regclass;

-- A run goes on from the last one that was not rolled back.
BEGIN;
SELECT sum(inserted) FROM generate_series(1, 99, 2) day, scd2.apply('h', mar(day), mar(day + 1));
SAVEPOINT before_filling;
SELECT inserted FROM scd2.apply('h', mar(1), mar(100));
ROLLBACK TO before_filling;
SELECT sum(inserted) FROM generate_series(101, 199, 2) day, scd2.apply('h', mar(day), mar(day + 1));
COMMIT;
TABLE coverage;

-- The holes are remembered exactly, by undo too.
SET client_min_messages = warning;
SELECT inserted FROM scd2.apply('h', mar(1), mar(181));
TABLE coverage;
CALL scd2.undo('h');
TABLE coverage;
CALL scd2.backfill('h', only_missing => true);
TABLE coverage;
SELECT count(*), max(rows_read)
FROM (SELECT * FROM scd2.runs WHERE target = 'h'::regclass ORDER BY run_id DESC LIMIT 99) backfill;
SELECT count(*) FROM h;
