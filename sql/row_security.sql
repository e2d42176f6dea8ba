-- Rows that row security newly hides are not taken for deleted.
CALL begin_test('row_security');
SET client_min_messages = warning;
CREATE ROLE regress_scd2_etl;
CREATE ROLE regress_scd2_app;
GRANT ALL ON SCHEMA row_security TO regress_scd2_etl, regress_scd2_app;
ALTER DEFAULT PRIVILEGES FOR ROLE regress_scd2_etl, regress_scd2_app GRANT SELECT ON TABLES TO PUBLIC;

-- Merges, and gives the keys that are then alive, or the tables that the refusal names.
CREATE FUNCTION try(target regclass, arguments text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := refused(format('CALL scd2.merge(%L%s)', target, ', ' || nullif(arguments, '')));
BEGIN
    IF result = 'NOT REFUSED' THEN
        EXECUTE format($q$SELECT string_agg(id::text, ' ' ORDER BY id) FROM %s
                          WHERE valid_to IS NULL$q$, target) INTO result;
    END IF;
    RETURN coalesce('refused: ' || substring(result FROM 'The row security on (.*) is new'), result);
END $$;
CREATE FUNCTION settled(tab regclass) RETURNS jsonb
RETURN (SELECT state -> 'settled' FROM scd2.targets WHERE target = tab);
\pset format unaligned
\pset tuples_only on
SET ROLE regress_scd2_etl;

-- Policies do not bind a table's owner until they are forced.
CREATE TABLE t AS SELECT id, 'a' AS v, mar(1) AS at FROM generate_series(1, 6) id;
SELECT scd2.define('h', source => 't', key => 'id', strategy => 'check', hard_deletes => 'invalidate');
SELECT try('h');
CREATE POLICY low ON t USING (id < 6 AND at < '2030-01-02 03:00+00');
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SELECT try('h'), settled('h');
ALTER TABLE t FORCE ROW LEVEL SECURITY;
SELECT refused($$CALL scd2.merge('h')$$);

-- Neither a new definition nor a run that deletes nothing settles it. Force does, for any session.
SELECT scd2.define('h', source => 't', key => 'id', strategy => 'check', hard_deletes => 'invalidate', force => true);
SELECT scd2.set_option('h', 'source_query', 'SELECT * FROM t'::text);
SELECT try('h', $$key_filter => 'id = 1'$$);
SELECT try('h');
-- Forced for some keys, it passes and settles nothing for the others.
SELECT try('h', $$key_filter => 'id = 1', force => true$$), settled('h');
SELECT try('h');
SELECT try('h', 'force => true'), settled('h');
DELETE FROM t WHERE id = 5;
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'German';
SELECT scd2.set_option('h', 'time_zone', 'Asia/Tokyo'::text, force => true);
SELECT try('h');
SET TimeZone = 'UTC';
SET DateStyle = 'ISO, YMD';

-- Each way to hide more is refused, until it is taken back.
CREATE POLICY narrow ON t AS RESTRICTIVE USING (id <> 4);
SELECT try('h');
SELECT try('h', $$key_filter => 'id = 1'$$);
DROP POLICY narrow ON t;
DELETE FROM t WHERE id = 4;
SELECT try('h');
ALTER POLICY low ON t USING (id < 3);
SELECT try('h');
DROP POLICY low ON t;
SELECT try('h');
CREATE POLICY renamed ON t USING (id < 6 AND at < '2030-01-02 03:00+00');

-- What cannot hide a row from this role passes. Rows that a wider policy has shown are guarded from then on.
CREATE POLICY writing ON t AS RESTRICTIVE FOR UPDATE USING (false);
CREATE POLICY others ON t AS RESTRICTIVE TO regress_scd2_app USING (false);
CREATE POLICY six ON t USING (id = 6);
DELETE FROM t WHERE id = 3;
SELECT try('h');
DROP POLICY six ON t;
SELECT try('h');
CREATE POLICY everything ON t USING (true);
DELETE FROM t WHERE id = 2;
SELECT try('h'), settled('h');
DROP POLICY everything ON t;

-- The policies in force at define are meant.
INSERT INTO t VALUES (2, 'a', mar(1));
SELECT scd2.define('later', source => 't', key => 'id', strategy => 'check', hard_deletes => 'invalidate');
SELECT settled('later') IS NOT NULL, try('later');
DELETE FROM t WHERE id = 2;
SELECT try('later');

-- A target of an earlier release remembers nothing. It goes on until a run would delete.
RESET ROLE;
UPDATE scd2.targets SET state = state - 'settled' WHERE target = 'later'::regclass;
SET ROLE regress_scd2_etl;
INSERT INTO t VALUES (2, 'b', mar(1)), (3, 'b', mar(1));
SELECT try('later');
DELETE FROM t WHERE id = 2;
SELECT try('later');
SELECT try('later', 'force => true');
DELETE FROM t WHERE id = 3;
SELECT try('later');

-- Every strategy, and every way to name a table.
SET ROLE regress_scd2_app;
CREATE TABLE log AS SELECT id, 'v' || day AS v, mar(day) AS at, CASE day WHEN 1 THEN mar(2) END AS until
FROM generate_series(1, 3) id, generate_series(1, 2) day;
CREATE VIEW as_owner AS SELECT * FROM log;
CREATE VIEW as_caller WITH (security_invoker) AS SELECT * FROM log;
CREATE VIEW nested AS SELECT * FROM as_caller;
CREATE FUNCTION log_rows() RETURNS TABLE (id int, v text, at timestamptz) STABLE
BEGIN ATOMIC SELECT id, v, at FROM log; END;
SET ROLE regress_scd2_etl;
CREATE TABLE empty (LIKE log);
CREATE MATERIALIZED VIEW copied AS SELECT * FROM log;
CREATE TABLE cases (name text, options text);
INSERT INTO cases VALUES
    ('h_log', $$source => 'log'$$),
    ('h_periods', $$source => 'log', strategy => 'periods', valid_until => 'until', prune => false$$),
    ('h_dumps', $$source => 'log', strategy => 'dumps', hard_deletes => 'invalidate'$$),
    ('h_dumps_keep', $$source => 'log', strategy => 'dumps', hard_deletes => 'ignore'$$),
    ('h_keeps', $$source => 'log', strategy => 'timestamp', hard_deletes => 'ignore'$$);
INSERT INTO cases SELECT name, source || $$, strategy => 'timestamp', hard_deletes => 'invalidate'$$ FROM (VALUES
    ('h_list', $$source => 'empty, log'$$),
    ('h_as_owner', $$source => 'as_owner'$$),
    ('h_as_caller', $$source => 'as_caller'$$),
    ('h_nested', $$source => 'nested'$$),
    ('h_copied', $$source => 'copied'$$),
    ('h_query', $$source_query => 'SELECT * FROM as_owner WHERE id IN (SELECT id FROM log);'$$),
    ('h_function', $$source_query => 'SELECT * FROM log_rows()'$$)) sources (name, source);
SELECT format($$SELECT try(scd2.define(%L, key => 'id', updated_at => 'at', %s))$$, name, options) FROM cases \gexec
RESET ROLE;
CREATE POLICY low ON log USING (id < 3);
ALTER TABLE log ENABLE ROW LEVEL SECURITY;
REFRESH MATERIALIZED VIEW copied;
SET ROLE regress_scd2_etl;
SELECT name, try(name::regclass) FROM cases;
SELECT try('h_log', 'force => true');
SELECT try('h_log', $$'2025-03-02', '2025-03-03', prune => true$$);
SELECT try('h_log', 'full_refresh => true');
\set VERBOSITY terse
CALL scd2.backfill('h_log', '2025-03-01', '2025-03-03', prune => true);
\set VERBOSITY default
-- Forced for a range, it passes and settles nothing for other times.
SELECT try('h_log', $$'2025-03-05', '2025-03-06', prune => true, force => true$$), settled('h_log');
SELECT try('h_dumps', $$'2025-03-05', '2025-03-06', force => true$$), try('h_dumps');
SELECT try('h_log', 'prune => true, force => true');
SELECT try('h_log', 'prune => true');
SELECT try('h_periods', 'force => true');
SELECT try('h_periods');
SET client_min_messages = error;
SELECT status FROM scd2.audit('h_list');
SELECT count(*) FROM h_list WHERE valid_to IS NULL;
SET client_min_messages = warning;

-- A view is read as its owner, who loses a table, gains BYPASSRLS and loses that again.
RESET ROLE;
ALTER TABLE log OWNER TO CURRENT_USER;
SET ROLE regress_scd2_etl;
SELECT try('h_as_owner');
RESET ROLE;
ALTER ROLE regress_scd2_app BYPASSRLS;
ALTER ROLE regress_scd2_etl BYPASSRLS;
SET ROLE regress_scd2_etl;
SELECT try('h_as_owner'), try('h_periods');
RESET ROLE;
ALTER ROLE regress_scd2_etl NOBYPASSRLS;
SET ROLE regress_scd2_etl;
SELECT try('h_as_owner'), try('h_periods');

-- A policy may read a table that gets policies itself.
CREATE TABLE allowed AS SELECT generate_series(1, 2) AS id;
RESET ROLE;
ALTER POLICY low ON log USING (id IN (SELECT id FROM allowed));
SET ROLE regress_scd2_etl;
SELECT try('h_list', 'force => true');
CREATE POLICY one ON allowed USING (id = 1);
ALTER TABLE allowed ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT try('h_list');

-- An erasure cannot know that a hidden row is gone, even under policies that are meant.
CREATE TABLE people AS SELECT id, 'a' AS v, mar(1) AS at FROM generate_series(1, 3) id;
SELECT inserted FROM scd2.apply(scd2.define('h_people', source => 'people', key => 'id', updated_at => 'at'));
CREATE POLICY low ON people USING (id < 3);
ALTER TABLE people ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT try('h_people', $$prune => true, key_filter => 'id = 1', force => true$$), settled('h_people');
SELECT try('h_people', 'prune => true, force => true'), settled('h_people') IS NOT NULL;
SELECT refused($$CALL scd2.erase('h_people', 'id = 3')$$);
SELECT refused($$CALL scd2.erase('h_people', 'id = 3', force => true)$$);

-- Extension only
-- A superuser's call is judged as the owner's, and undo takes back what a run settled.
SELECT scd2.set_option('h_list', 'keep_undo', 1);
RESET ROLE;
SELECT try('h_query');
SELECT try('h_list', 'force => true');
CALL scd2.undo('h_list');
SELECT try('h_list');
-- Both editions
RESET ROLE;
DROP OWNED BY regress_scd2_etl, regress_scd2_app CASCADE;
DROP ROLE regress_scd2_etl, regress_scd2_app;
