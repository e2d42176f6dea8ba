-- Coverage, and filling it in batches.
\a\t
CALL begin_test('backfill');
CREATE TABLE log AS SELECT id, day AS v, mar(day, 6) AS at FROM generate_series(1, 2) id, generate_series(-40, 20) day;
SELECT scd2.define(t, source => 'log', key => 'id', updated_at => 'at', grain => 'day')
FROM unnest(ARRAY['h', 'at_once']) t;
CALL scd2.merge('at_once');

-- The notices of a backfill tell the time left, so its runs are shown instead.
SET client_min_messages = warning;
CREATE FUNCTION new_runs() RETURNS SETOF text LANGUAGE sql AS $$
    WITH shown AS (DELETE FROM scd2.runs WHERE target = 'h'::regclass RETURNING *)
    SELECT format('%s: %s read, %s inserted', brief(tstzmultirange(range)), rows_read, inserted)
    FROM shown ORDER BY run_id
$$;

SELECT status_of('h'), strategy, last_run_at IS NULL FROM scd2.status WHERE target = 'h'::regclass;
CALL scd2.merge('h', mar(15), mar(30));
CALL scd2.merge('h', mar(2), mar(4));
CALL scd2.merge('h', mar(8), mar(10), key_filter => 'id = 1');
SELECT status_of('h'), last_run_at = (SELECT max(started_at) FROM scd2.runs)
FROM scd2.status WHERE target = 'h'::regclass;
SELECT count(*) FROM new_runs();

-- Batches end on calendar edges, and only_missing skips what is covered.
CALL scd2.backfill('h', mar(1), batch => '1 week', only_missing => true);
SELECT new_runs();
SELECT status_of('h');

-- Batches before a failure stay, and only_missing does the rest. Then the marks are set.
TRUNCATE h;
ALTER TABLE h ADD CONSTRAINT stop CHECK (v <> 10);
\set VERBOSITY sqlstate
CALL scd2.backfill('h');
\set VERBOSITY default
SELECT new_runs();
ALTER TABLE h DROP CONSTRAINT stop;
CALL scd2.backfill('h', only_missing => true);
SELECT new_runs();
SELECT differences('TABLE h', 'TABLE at_once'), status_of('h');
CALL scd2.merge('h');
CALL scd2.backfill('h', only_missing => true);
SELECT new_runs();

-- prune and key_filter reach each batch.
DELETE FROM log WHERE v IN (3, 4);
CALL scd2.backfill('h', mar(2), mar(6), '2 days', prune => true, key_filter => 'id = 1');
SELECT id, count(*) FROM h GROUP BY id ORDER BY id;

-- Daily runs leave no hole between the last row and midnight.
TRUNCATE h, log;
DO $$
BEGIN
    FOR day IN 1..3 LOOP
        INSERT INTO log VALUES (1, day, mar(day, 6));
        CALL scd2.merge('h', mar(day), mar(day + 1));
    END LOOP;
END $$;
SELECT status_of('h');

SELECT brief(range_start), brief(range_end) FROM scd2.batches('h', '2024-11-15', '2025-04-02', '3 months');

-- Inside a transaction block the arguments are checked first, and no work is done.
SELECT refused($$CALL scd2.backfill('h', batch => '12 hours')$$);
SELECT refused($$CALL scd2.backfill('h', batch => '-1 day')$$);
SELECT refused($$CALL scd2.backfill('h', batch => NULL)$$);
SELECT refused($$CALL scd2.backfill('h', mar(2), mar(1))$$);
SELECT refused($$CALL scd2.backfill('h', key_filter => 'v = 1')$$);
-- Extension only
BEGIN;
CALL scd2.backfill('h');
ROLLBACK;
-- Both editions

-- The last batch has no time left.
RESET client_min_messages;
CALL scd2.backfill('h');
CALL scd2.backfill('h', only_missing => true);

-- Extension only
-- scd2.runs trims itself.
SELECT count(*) FROM generate_series(1, 1200) day, scd2.apply('h', mar(day), mar(day + 1));
SELECT count(*) < 1200 FROM scd2.runs WHERE target = 'h'::regclass;
-- Both editions

-- To see that the source goes on after a range, a run reads one later row, not all of them.
CREATE SEQUENCE visits;
CREATE FUNCTION visit(at timestamptz) RETURNS boolean STABLE COST 1000
LANGUAGE plpgsql AS $$BEGIN RETURN nextval('visits') > 0; END$$;
CREATE TABLE long AS SELECT 1 AS id, mar(1) - day * interval '1 day' AS at FROM generate_series(1000, 1, -1) day;
SELECT scd2.define('long_h', source_query => 'SELECT * FROM long WHERE visit(at)', key => 'id',
                   updated_at => 'at', grain => 'day');
CALL scd2.merge('long_h', range_end => mar(-994));
ALTER SEQUENCE visits RESTART;
CALL scd2.merge('long_h', mar(-994), mar(-989));
SELECT last_value < 20 FROM visits;
