-- The strategy "capture": migrations, what triggers cannot see, and the end of capturing.
CALL begin_test('capture_upkeep');

-- Merges, and gives each key's labels in time order. A "-" follows a version after which the key was not alive.
CREATE FUNCTION lives(target text, label text DEFAULT 'v', key text DEFAULT 'id') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    PERFORM scd2.apply(target::regclass);
    EXECUTE format($q$
        SELECT string_agg(life, ' ' ORDER BY id)
        FROM (SELECT id, concat(id, ':', string_agg(concat(label,
                                                       CASE WHEN valid_to IS DISTINCT FROM next THEN '-' END),
                                                    ',' ORDER BY valid_from)) AS life
              FROM (SELECT %3$s AS id, %1$s AS label, valid_from, valid_to,
                           lead(valid_from) OVER (PARTITION BY %3$s ORDER BY valid_from) AS next FROM %2$s) v
              GROUP BY id) keys$q$, label, target, key) INTO line;
    RETURN line;
END $$;
CREATE VIEW leftovers AS
SELECT (SELECT count(*) FROM pg_class
        WHERE relnamespace = 'capture_upkeep'::regnamespace AND relname ~ 'queue') AS tables,
       (SELECT count(*) FROM pg_proc
        WHERE pronamespace = 'capture_upkeep'::regnamespace AND proname ~ 'queue') AS functions,
       (SELECT count(*) FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
        WHERE c.relnamespace = 'capture_upkeep'::regnamespace) AS triggers;
\pset tuples_only on
\pset format unaligned

-- Columns come, go and change while entries wait. The session's plans of the trigger are warm.
CREATE TABLE m (id int PRIMARY KEY, fax text, v varchar(3), n numeric(5, 2));
SELECT scd2.define('m_h', source => 'm', strategy => 'capture');
INSERT INTO m SELECT n, 'f', 'a', 1.25 FROM generate_series(1, 9) n;
UPDATE m SET v = v;
DELETE FROM m WHERE id > 2;
CALL scd2.merge('m_h');
DELETE FROM m_h WHERE id > 2;
UPDATE m SET fax = 'g' WHERE id = 1;
UPDATE m SET n = 2.49 WHERE id = 1;
ALTER TABLE m DROP fax, ALTER v TYPE text, ALTER id TYPE bigint, ALTER n TYPE numeric(4, 1), ADD tier text;
UPDATE m SET v = 'longer', tier = 't' WHERE id = 1;
SELECT lives('m_h', $$concat_ws('/', fax, v, n, tier)$$);
ALTER TABLE m DROP n, DROP tier;
ALTER TABLE m ALTER v TYPE text USING upper(v);
SELECT lives('m_h');

-- Renames of a column, the key, the table, the target, the queue and the schema.
CREATE SCHEMA before_rename;
CREATE TABLE r (id int PRIMARY KEY, v text);
SELECT scd2.define('before_rename.r_h', source => 'r', strategy => 'capture', check_cols => 'v');
INSERT INTO r VALUES (1, 'a');
UPDATE r SET v = 'b';
ALTER TABLE r RENAME v TO w;
UPDATE r SET w = 'c';
ALTER TABLE r RENAME id TO code;
UPDATE r SET w = 'd';
ALTER TABLE r RENAME TO renamed;
UPDATE renamed SET code = 2;
ALTER TABLE before_rename.r_h RENAME TO history;
ALTER TABLE before_rename.r_h__queue RENAME TO waiting;
UPDATE renamed SET w = 'e';
ALTER SCHEMA before_rename RENAME TO after_rename;
UPDATE renamed SET w = 'f';
SELECT lives('after_rename.history', 'w', 'code');
UPDATE renamed SET w = 'g';
ALTER TABLE renamed RENAME w TO v;
CALL scd2.rename_column('after_rename.history', 'w', 'v');
SELECT lives('after_rename.history', 'v', 'code');

-- A table that takes the source's name is the source.
ALTER TABLE renamed RENAME TO retired;
CREATE TABLE renamed (v text, code int PRIMARY KEY);
INSERT INTO renamed VALUES ('h', 2);
SELECT lives('after_rename.history', 'v', 'code');
UPDATE renamed SET v = 'i';
UPDATE renamed SET v = 'j';
TRUNCATE retired;
SELECT lives('after_rename.history', 'v', 'code');

-- A waiting value that its type has lost.
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE e (id int PRIMARY KEY, v mood);
SELECT scd2.define('e_h', source => 'e', strategy => 'capture');
INSERT INTO e VALUES (1, 'low');
UPDATE e SET v = 'high';
ALTER TYPE mood RENAME VALUE 'low' TO 'down';
SELECT refused($$CALL scd2.merge('e_h')$$);
SET client_min_messages = error;
CALL scd2.merge('e_h', force => true);
RESET client_min_messages;
SELECT lives('e_h');

-- Partitions come and go. One that was detached writes nothing.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
SELECT scd2.define('p_h', source => 'p', strategy => 'capture');
INSERT INTO p VALUES (1, 'a');
CREATE TABLE p2 AS SELECT 'm' AS v, 2 AS id;
ALTER TABLE p2 ALTER id SET NOT NULL;
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
SELECT lives('p_h');
UPDATE p SET v = v || 2;
ALTER TABLE p DETACH PARTITION p1;
CREATE TABLE p1_new PARTITION OF p FOR VALUES IN (1);
INSERT INTO p VALUES (1, 'new');
UPDATE p1 SET v = 'apart';
TRUNCATE p1;
SELECT lives('p_h');
DROP TABLE p2, p1_new;
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1);
INSERT INTO p VALUES (1, 'back');
SELECT lives('p_h');

-- Triggers that are disabled or dropped come back. A replica's writes are seen.
CREATE TABLE u (id int PRIMARY KEY, v text);
SELECT scd2.define('u_h', source => 'u', strategy => 'capture');
ALTER TABLE u DISABLE TRIGGER USER;
INSERT INTO u VALUES (1, 'a'), (2, 'm');
SELECT problem, key FROM scd2.verify('u_h', against_source => true) ORDER BY 2;
SELECT lives('u_h');
SELECT format('DROP TRIGGER %I ON u', tgname) AS command FROM pg_trigger
WHERE tgrelid = 'u'::regclass AND tgname !~ 'truncate|source' \gset
:command;
DELETE FROM u WHERE id = 2;
SELECT lives('u_h');
SET session_replication_role = replica;
UPDATE u SET v = 'b';
UPDATE u SET v = 'c';
RESET session_replication_role;
SELECT lives('u_h');

-- A run compares only when it has a reason, or is asked to. That drops no history.
UPDATE u_h SET v = 'edited' WHERE v = 'c';
CALL scd2.merge('u_h');
CALL scd2.merge('u_h', full_refresh => true);
SELECT lives('u_h');
TRUNCATE u_h;
SELECT lives('u_h');
SET client_min_messages = warning;
DROP TABLE u_h__queue CASCADE;
RESET client_min_messages;
UPDATE u SET v = 'd';
SELECT lives('u_h');

-- A queue with an index still takes entries.
CREATE INDEX ON u_h__queue (at);
UPDATE u SET v = 'e';
UPDATE u SET v = 'f';
SELECT lives('u_h');

-- erase reaches what waits.
INSERT INTO u VALUES (7, 'secret');
DELETE FROM u WHERE id = 7;
CALL scd2.erase('u_h', 'id = 7');
SELECT lives('u_h'), (SELECT count(*) FROM u_h__queue);

-- After an undo, the next run compares.
SELECT scd2.set_option('u_h', 'keep_undo', 1);
UPDATE u SET v = 'g';
CALL scd2.merge('u_h');
CALL scd2.undo('u_h');
SELECT lives('u_h');

SELECT refused($$SELECT scd2.audit('u_h')$$);

-- forget and another strategy merge what waits. Nothing is left, nor after a drop.
UPDATE u SET v = 'last';
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT refused($$SELECT scd2.forget('u_h')$$);
COMMIT;
SELECT scd2.forget('u_h');
SELECT v FROM u_h WHERE valid_to IS NULL;
UPDATE e SET v = 'down';
SET client_min_messages = warning;
SELECT scd2.set_option('e_h', 'strategy', 'check', force => true);
SELECT v FROM e_h WHERE valid_to IS NULL;
DROP SCHEMA after_rename CASCADE;
DROP TABLE m_h, p_h;
UPDATE m SET v = 'on';
UPDATE renamed SET v = 'on';
TRUNCATE p;
SELECT scd2.define('other', source => 'u');
TABLE leftovers;

DROP SCHEMA capture_upkeep CASCADE;
