-- Parallel workers change how fast a run is, and nothing else.
\a\t
-- Extension only
CALL begin_test('parallel');
SET client_min_messages = warning;

-- Workers cost nothing to start, but a Gather node is too dear: only scd2 itself will use them.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 1e9;
SET min_parallel_table_scan_size = 0;
SET min_parallel_index_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
SET parallel_leader_participation = off;

SELECT set_config('test.leader', pg_backend_pid()::text, false) \gset
CREATE FUNCTION reader() RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$ BEGIN RETURN CASE pg_backend_pid()::text WHEN current_setting('test.leader') THEN 'leader' ELSE 'worker' END;
     END $$;

-- Who has read the source for a first load.
CREATE FUNCTION read_by(item text, key text DEFAULT 'id', target text DEFAULT 'probe') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM scd2.define(target, source_query => format('SELECT *, reader() FROM %s', item), key => key,
                        updated_at => 'at');
    PERFORM scd2.apply('probe');
    SELECT format('%s: %s versions', string_agg(DISTINCT reader, ', '), count(*)) INTO result FROM probe;
    DROP TABLE probe;
    RETURN result;
END $$;

CREATE TABLE log AS SELECT id, day AS v, mar(day) AS at FROM generate_series(1, 5) day, generate_series(1, 400) id;
ANALYZE log;
SELECT read_by('log');
SELECT read_by('(SELECT id::numeric, v, at FROM log) keys_that_need_their_own_hash');
SELECT read_by('(TABLE log UNION ALL SELECT -id, v, at FROM log) appended');

-- The server's settings keep a run in one process.
BEGIN; SET LOCAL max_parallel_workers_per_gather = 0; SELECT read_by('log'); ROLLBACK;
BEGIN; SET LOCAL max_parallel_workers = 0; SELECT read_by('log'); ROLLBACK;
BEGIN; SET LOCAL min_parallel_table_scan_size = '8MB'; SELECT read_by('log'); ROLLBACK;
BEGIN; SET LOCAL parallel_setup_cost = 1e6; SELECT read_by('log'); ROLLBACK;

-- So does whatever a worker may not do, or that cannot be divided.
CREATE FUNCTION unsafe(n int) RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN n; END';
CREATE TEMP TABLE temporary_log AS TABLE log;
SELECT read_by('log WHERE unsafe(id) > 0');
SELECT read_by('temporary_log');
SELECT read_by('log', target => 'pg_temp.probe');
SELECT read_by('(SELECT id::text::tsvector, v, at FROM log) keys_without_a_hash');
SELECT read_by('(SELECT * FROM log ORDER BY id, at LIMIT 10) limited');

-- Rows that the leader has written but not committed are seen.
SET parallel_leader_participation = on;
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at');
BEGIN;
INSERT INTO log VALUES (1, 6, mar(6));
SELECT rows_read, inserted FROM scd2.apply('h');
UPDATE log SET v = 0 WHERE id = 1 AND at = mar(2);
SELECT rows_read, inserted, updated FROM scd2.apply('h', mar(1), mar(7));
COMMIT;
SELECT history('h WHERE id < 3');

-- An error in a worker is the run's, and nothing is written.
SET parallel_leader_participation = off;
INSERT INTO log VALUES (7, 1, mar(8)), (7, 2, mar(8)), (8, 1, mar(8));
SELECT row_versions('h') AS before \gset
SELECT refused($$CALL scd2.merge('h', '2025-03-01', '2025-03-09')$$);
DELETE FROM log WHERE at IN (mar(1), mar(8));
SELECT refused($$CALL scd2.merge('h', '2025-03-01', '2025-03-09', prune => true)$$);
SELECT row_versions('h') = :'before';

-- Listings come in key order.
SELECT count(*), bool_and(place = by_key)
FROM (SELECT place, row_number() OVER (ORDER BY (version).id, valid_from) AS by_key
      FROM scd2.chain(NULL::log, 'id', 'at') WITH ORDINALITY c (version, valid_from, valid_to, place)) listed;
SELECT action, count(*) FROM scd2.diff(NULL::h, mar(1), mar(9), prune => true) GROUP BY 1 ORDER BY 1;
