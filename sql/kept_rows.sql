-- What facts rely on: a version keeps its row and its id, and flags are true.
\a\t
SET client_min_messages = warning;
CALL begin_test('kept_rows');
CREATE TABLE log (id int, v text, at timestamptz);
CREATE TABLE h (sk int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, LIKE log, valid_from timestamptz, valid_to timestamptz,
                scd_id text, live text);
CREATE TABLE facts (sk int REFERENCES h);
\set define 'SELECT scd2.define(''h'', source => ''log'', key => ''id'', updated_at => ''at'', check_cols => ''v'''
\set define :define ', column_names => ''{"scd_id": "scd_id", "is_current": "live"}'''
:define);
INSERT INTO log VALUES (1, 'a', mar(5));
CALL scd2.merge('h');
INSERT INTO facts VALUES (1);

-- A late row that says the same moves the start. In a split the earlier part keeps the row, and in a fusion it stays.
INSERT INTO log VALUES (1, 'a', mar(3));
CALL scd2.merge('h', mar(3), mar(4));
SELECT history('h', 'v || sk');
INSERT INTO log VALUES (1, 'b', mar(4));
CALL scd2.merge('h', mar(4), mar(5));
SELECT history('h', 'v || sk');
UPDATE log SET v = 'a' WHERE v = 'b';
CALL scd2.merge('h', mar(4), mar(5));
SELECT history('h', 'v || sk');

-- An id from another tool is no problem, and outlasts a correction. Only a forced scd_id_key renews it.
UPDATE h SET scd_id = 'foreign';
UPDATE log SET v = 'c';
CALL scd2.merge('h', mar(1), mar(9));
SELECT v, scd_id, (SELECT count(*) FROM scd2.verify('h', true)) FROM h;
:define, scd_id_key => 'id + 1');
SELECT scd_id FROM h;
:define, scd_id_key => 'id + 2', force => true);
SELECT scd_id = md5('3|2025-03-03 00:00:00+00') FROM h;

-- A wrong flag is a problem, and a run over the key corrects it.
INSERT INTO log VALUES (1, 'd', mar(7));
CALL scd2.merge('h');
UPDATE h SET live = CASE live WHEN 'True' THEN NULL ELSE 'True' END;
SELECT problem, brief(valid_from), detail FROM scd2.verify('h', true) ORDER BY valid_from;
SELECT updated FROM scd2.apply('h', mar(7), mar(8));
SELECT history('h', 'v || live');

-- A column that UPDATE cannot set takes a new row, once.
CREATE TABLE numbered (n int GENERATED ALWAYS AS IDENTITY, LIKE log);
CREATE TABLE numbered_h (LIKE numbered INCLUDING IDENTITY, valid_from timestamptz, valid_to timestamptz);
SELECT scd2.define('numbered_h', source => 'numbered', key => 'id', updated_at => 'at', grain => 'day');
INSERT INTO numbered (id, v, at) VALUES (1, 'a', mar(1));
CALL scd2.merge('numbered_h');
INSERT INTO numbered (id, v, at) VALUES (1, 'b', mar(1, 12));
SELECT inserted, updated, deleted FROM scd2.apply('numbered_h');
SELECT history('numbered_h', 'v || n'), inserted + updated + deleted FROM scd2.apply('numbered_h');

-- Rows copied in after define get their index from the first run, or from the next define.
SELECT scd2.define('copied', source => 'log', key => 'id', updated_at => 'at'),
       scd2.define('redefined', source => 'log', key => 'id', updated_at => 'at');
INSERT INTO copied VALUES (7, 'old', mar(1), mar(1), NULL);
INSERT INTO redefined TABLE copied;
CALL scd2.merge('copied');
SELECT scd2.define('redefined', source => 'log', key => 'id', updated_at => 'at');
SELECT indexes_of('copied'), indexes_of('redefined');

-- Ends that would be rounded, and an index that subscribers need.
CREATE TABLE coarse (LIKE log, valid_from timestamptz, valid_to timestamptz(0));
SELECT refused($$SELECT scd2.define('coarse', source => 'log', key => 'id', updated_at => 'at')$$);
ALTER TABLE copied ALTER id SET NOT NULL, ALTER valid_from SET NOT NULL,
                   REPLICA IDENTITY USING INDEX copied_id_valid_from_idx;
SELECT refused($$SELECT scd2.define('copied', source => 'log', key => 'id, v', updated_at => 'at', force => true)$$);
