-- The strategy "capture": which events a table's changes become.
CALL begin_test('capture');

-- Each key's labels in time order. A "-" follows a version after which the key was not alive.
CREATE FUNCTION lives(target text, label text DEFAULT 'v') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    PERFORM scd2.apply(target::regclass);
    EXECUTE format($q$
        SELECT string_agg(life, ' ' ORDER BY id)
        FROM (SELECT id, concat(id, ':', string_agg(concat(label,
                                                       CASE WHEN valid_to IS DISTINCT FROM next THEN '-' END),
                                                    ',' ORDER BY valid_from)) AS life
              FROM (SELECT id, %s AS label, valid_from, valid_to,
                           lead(valid_from) OVER (PARTITION BY id ORDER BY valid_from) AS next FROM %s) v
              GROUP BY id) keys$q$, label, target) INTO line;
    RETURN concat(line, (SELECT ' PROBLEM ' || min(problem)
                         FROM scd2.verify(target::regclass, against_source => true)));
END $$;
\pset tuples_only on
\pset format unaligned

-- Every committed change, and a transaction's last.
CREATE TABLE a (id int PRIMARY KEY, v text);
INSERT INTO a VALUES (1, 'a'), (2, 'm'), (3, 'x');
SELECT scd2.define('a_h', source => 'a', strategy => 'capture');
SELECT columns_of('a_h');
UPDATE a SET v = 'b' WHERE id = 1;
UPDATE a SET v = v;
BEGIN; UPDATE a SET v = 'never'; ROLLBACK;
BEGIN;
UPDATE a SET v = 'unseen' WHERE id = 1;
SAVEPOINT s; UPDATE a SET v = 'c' WHERE id = 1; RELEASE s;
SAVEPOINT s; DELETE FROM a; ROLLBACK TO s;
INSERT INTO a VALUES (9, 'brief'); DELETE FROM a WHERE id = 9;
COMMIT;
DELETE FROM a WHERE id = 2;
INSERT INTO a VALUES (2, 'm');
UPDATE a SET id = 4 WHERE id = 3;
SELECT pending FROM scd2.status WHERE target = 'a_h'::regclass;
SELECT count(*) FROM scd2.verify('a_h', against_source => true);
SELECT action, (version).id, (version).v FROM scd2.diff(NULL::a_h);
CALL scd2.merge('a_h');
CALL scd2.merge('a_h');
SELECT lives('a_h');
SELECT pending, covered, high_water <= now() FROM scd2.status WHERE target = 'a_h'::regclass;
SELECT DISTINCT changed_by = session_user FROM a_h WHERE v <> 'a' AND id = 1;
SELECT name, value, reason FROM scd2.explain('a_h') WHERE kind = 'column' OR name IN ('context', 'check_cols');

-- Upserts, MERGE and COPY. A reload shows only what has changed.
INSERT INTO a VALUES (1, 'd'), (5, 'p') ON CONFLICT (id) DO UPDATE SET v = excluded.v;
MERGE INTO a USING (VALUES (1, 'e'), (5, NULL), (6, 's')) n (id, v) ON a.id = n.id
WHEN MATCHED AND n.v IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET v = n.v WHEN NOT MATCHED THEN INSERT VALUES (n.*);
BEGIN;
TRUNCATE a;
COPY a FROM STDIN (FORMAT csv);
1,e
2,n
6,s
\.
COMMIT;
SELECT lives('a_h');
TRUNCATE a;
SELECT lives('a_h');

-- Changes in the transaction of define.
BEGIN;
CREATE TABLE b (id int PRIMARY KEY, v text);
INSERT INTO b VALUES (1, 'a'), (2, 'm');
SELECT scd2.define('b_h', source => 'b', strategy => 'capture', context => '');
UPDATE b SET v = 'b' WHERE id = 1;
DELETE FROM b WHERE id = 2;
COMMIT;
SELECT lives('b_h'), columns_of('b_h');

-- The clock steps back, within the queue and behind what is stored.
UPDATE b SET v = 'c';
UPDATE b SET v = 'd';
UPDATE b_h__queue SET at = mar(9) - place * interval '1 s';
SELECT lives('b_h');
SELECT v, valid_to - valid_from FROM b_h WHERE v IN ('b', 'c') ORDER BY valid_from;

-- Users' triggers that write the table again, and fire before or after scd2's.
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'm'), (3, 'x');
CREATE FUNCTION again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    CASE TG_WHEN || ' ' || TG_OP || ' ' || coalesce(NEW.v, OLD.v)
        WHEN 'AFTER UPDATE stamp' THEN UPDATE t SET v = 'stamped' WHERE v = 'stamp';
        WHEN 'AFTER UPDATE drop' THEN DELETE FROM t WHERE id = NEW.id;
        WHEN 'AFTER DELETE x' THEN INSERT INTO t VALUES (OLD.id, 'back');
        WHEN 'BEFORE INSERT replace' THEN DELETE FROM t WHERE id = NEW.id;
        ELSE NULL;
    END CASE;
    RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER a_first AFTER UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION again();
CREATE TRIGGER z_last BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION again();
SELECT scd2.define('t_h', source => 't', strategy => 'capture');
UPDATE t SET v = 'stamp' WHERE id < 3;
UPDATE t SET v = 'drop' WHERE id = 2;
DELETE FROM t WHERE id = 3;
INSERT INTO t VALUES (1, 'replace');
SELECT lives('t_h');

-- A deferrable key: a swap, a shift, and a row that passes through another's key.
CREATE TABLE d (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text);
INSERT INTO d VALUES (1, 'a'), (2, 'b');
SELECT scd2.define('d_h', source => 'd', strategy => 'capture');
UPDATE d SET id = 3 - id;
UPDATE d SET id = id + 1;
BEGIN; UPDATE d SET id = 3 WHERE v = 'b'; UPDATE d SET id = 4 WHERE v = 'b'; COMMIT;
SELECT lives('d_h');

-- Partitions, one with its columns in another order.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p_low PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p_high (gone int, v text, id int NOT NULL);
ALTER TABLE p_high DROP gone;
ALTER TABLE p ATTACH PARTITION p_high FOR VALUES FROM (10) TO (20);
SELECT scd2.define('p_h', source => 'p', strategy => 'capture');
INSERT INTO p VALUES (1, 'a'), (2, 'b');
UPDATE p SET id = 11 WHERE id = 1;
UPDATE p_high SET v = 'c';
TRUNCATE p_high;
INSERT INTO p_high VALUES ('d', 11);
SELECT lives('p_h');

-- The context, on markers too. Entries that wait follow a change of the option.
CREATE TABLE c (id int PRIMARY KEY, v text);
SELECT scd2.define('c_h', source => 'c', strategy => 'capture', context => 'app.who, app.unset AS "Never"',
                   hard_deletes => 'new_record', on_schema_change => 'fail');
SET app.who = 'clerk';
INSERT INTO c VALUES (1, 'a'), (2, 'm');
SET app.who = 'admin';
DELETE FROM c WHERE id = 1;
SELECT scd2.set_option('c_h', 'context', 'app.why, app.who');
SET app.who = '';
SET app.why = 'typo';
UPDATE c SET v = 'n';
SELECT lives('c_h', $$concat_ws('/', v, who, why, "Never")$$), lives('c_h');

-- The lists, deleted_when, first_valid_from and grain.
CREATE TABLE o (id int PRIMARY KEY, v text, seen int, name text, note text, closed boolean);
SELECT scd2.define('o_h', source => 'o', strategy => 'capture', update_cols => 'seen', overwrite_cols => 'name',
                   ignore_cols => 'note', deleted_when => 'closed', first_valid_from => $$date '1900-01-01'$$);
SELECT scd2.define('o_yearly', source => 'o', strategy => 'capture', grain => 'year', hard_deletes => 'ignore',
                   layout => 'dbt');
INSERT INTO o VALUES (1, 'a', 1, 'Jo', 'x'), (2, 'm', 1, 'Al', 'x');
SELECT scd2.apply(t) IS NULL FROM unnest('{o_h,o_yearly}'::regclass[]) t;
UPDATE o SET seen = 2, note = 'y';
UPDATE o SET v = 'b' WHERE id = 1;
SELECT lives('o_h', 'concat(v, seen, name, note)');
UPDATE o SET name = 'Joe', closed = id = 2;
SELECT lives('o_h', 'concat(v, seen, name, note)');
SELECT id, min(valid_from) FROM o_h GROUP BY id ORDER BY id;
DELETE FROM o;
CALL scd2.merge('o_yearly');
SELECT id, v, name, dbt_valid_to FROM o_yearly ORDER BY id;

-- Values come back as they were, whatever the writer's settings.
CREATE TYPE pair AS (x float8, y text);
CREATE TABLE w (id int PRIMARY KEY, t text, d date, i interval, f float8, j jsonb, a int[], p pair, b bytea,
                r regclass);
SELECT scd2.define('w_h', source => 'w', strategy => 'capture');
SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET extra_float_digits = -10; SET bytea_output = escape;
INSERT INTO w VALUES (1, E'a,"b" \\ (c)\n', '2025-03-04', '-1 day -2 hours', 0.1::float8 + 0.2, 'null',
                      '[0:1]={1,NULL}',
                      (1e-300, '"'), '\x00ff', 'a'),
                     (2, '', NULL, NULL, 'NaN', NULL, '{}', (NULL, NULL), '', NULL);
INSERT INTO w (id, t) SELECT 3, string_agg(md5(n::text), '') FROM generate_series(1, 500) n;
SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; RESET extra_float_digits; RESET bytea_output;
BEGIN;
CALL scd2.merge('w_h');
SELECT differences('TABLE w', 'SELECT id, t, d, i, f, j, a, p, b, r FROM w_h');
ROLLBACK;
-- After a migration they are read one by one.
ALTER TABLE w ADD z int;
CALL scd2.merge('w_h');
SELECT differences('TABLE w', 'SELECT id, t, d, i, f, j, a, p, b, r, z FROM w_h');

-- A key may be NULL, in one row.
CREATE TABLE n (id int UNIQUE, v text);
SELECT scd2.define('n_h', source => 'n', key => 'id', strategy => 'capture');
INSERT INTO n VALUES (NULL, 'a');
UPDATE n SET v = 'b';
SELECT lives('n_h');
INSERT INTO n VALUES (NULL, 'x');
SELECT refused($$CALL scd2.merge('n_h')$$);

-- What does not apply.
CREATE VIEW a_view AS TABLE a;
CREATE TABLE parent (id int PRIMARY KEY, changed_by text, at date);
CREATE TABLE child () INHERITS (parent);
SELECT refused(format('SELECT scd2.define(''x'', strategy => ''capture'', %s)', arguments)) FROM unnest(ARRAY[
    $$source => 'a_view', key => 'id'$$, $$source_query => 'TABLE a', key => 'id'$$, $$source => 'a, b', key => 'id'$$,
    $$source => 'a', key => 'v'$$, $$source => 'parent'$$, $$source => 'parent', context => ''$$,
    $$source => 'parent', updated_at => 'at'$$, $$source => 'a', prune => true$$, $$source => 'a', context => 'a b'$$,
    $$source => 'a', context => 'no_such'$$, $$source => 'a', context => 'app.valid_to'$$]) arguments;
SELECT refused($$SELECT scd2.define('x', source => 'a', context => 'app.who')$$);
SELECT refused(format('CALL scd2.merge(''a_h'', %s)', arguments)) FROM unnest(ARRAY[
    $$'2025-03-01'$$, $$as_of => '2025-03-01'$$, 'prune => true', $$key_filter => 'id = 1'$$]) arguments;
SELECT refused($$CALL scd2.backfill('a_h')$$);

SET client_min_messages = warning;
DROP SCHEMA capture CASCADE;
