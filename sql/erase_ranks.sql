-- The state keeps some values of order_by and sequence_by, and the journal has copies of it. An erasure reaches both.
\a\t
CALL begin_test('erase_ranks');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, lsn int, mail text, at timestamptz);

CREATE FUNCTION traces(value text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN format('%s: %s in the state, %s in the journal', value,
                  (SELECT count(*) FROM scd2.targets WHERE target = 'h'::regclass AND strpos(state::text, value) > 0),
                  (SELECT count(*) FROM h__journal j WHERE strpos(j::text, value) > 0));
END $$;

-- Empties the source and merges a load.
CREATE FUNCTION load(rows text, force boolean DEFAULT false) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM log;
    EXECUTE 'INSERT INTO log VALUES ' || rows;
    RETURN split_part(refused(format($q$CALL scd2.merge('h', force => %L)$q$, force)), E'\n', 1);
END $$;

SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', order_by => 'mail', check_cols => 'v',
                   keep_undo => 3);
SELECT load($$(1, 'a', NULL, 'ann@x', mar(1)), (2, 'a', NULL, 'ann@x', mar(1)), (2, 'a', NULL, 'zoe@x', mar(2))$$);
INSERT INTO log VALUES (1, 'b', NULL, 'ann@x', mar(1, 6));
CALL scd2.merge('h');
DELETE FROM log;
SELECT traces('zoe@x');
-- Another column is no reason to forget it.
CALL scd2.erase('h', 'id = 2', columns => 'lsn');
SELECT traces('zoe@x');
CALL scd2.erase('h', 'id = 2', columns => 'mail');
SELECT traces('zoe@x');
-- No later load of that instant is taken to rank above all others. The next instant is judged as ever.
SELECT load($$(3, 'a', NULL, 'bob@x', mar(2))$$);
SELECT load($$(1, 'c', NULL, 'cid@x', mar(2))$$);
SELECT load($$(1, 'c', NULL, 'bob@x', mar(3))$$);
SELECT load($$(1, 'd', NULL, 'cid@x', mar(3))$$);
DROP TABLE h;

-- Whoever may read a column of a target sees its state. So it keeps no rank if some may not read all.
DELETE FROM log;
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', order_by => 'mail', check_cols => 'v');
GRANT SELECT (id) ON h TO PUBLIC;
SELECT load($$(2, 'a', NULL, 'zoe@x', mar(2))$$);
SELECT count(*) FROM scd2.targets WHERE target = 'h'::regclass AND strpos(state::text, 'zoe') > 0;
DROP TABLE h;

-- Key 2 has the highest position of two days, in rows that folded.
DELETE FROM log;
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', sequence_by => 'lsn', check_cols => 'v',
                   keep_undo => 3);
SELECT load($$(1, 'a', 1, NULL, mar(1)), (2, 'a', 2, NULL, mar(1)), (1, 'a', 20, NULL, mar(2)),
              (2, 'a', 313131313, NULL, mar(2))$$);
SELECT load($$(3, 'a', 400000000, NULL, mar(4)), (2, 'a', 515151515, NULL, mar(5))$$);
SELECT load($$(3, 'b', 400000001, NULL, mar(4, 6))$$, force => true);
SELECT traces('313131313'), traces('515151515');
CALL scd2.erase('h', 'id = 2');
SELECT traces('313131313'), traces('515151515');
-- The other keys are still guarded, and rows that come in order pass.
SELECT load($$(1, 'read', 10, NULL, mar(6))$$);
SELECT load($$(1, 'b', 600000000, NULL, mar(6))$$);
DROP TABLE h;

-- A source that keeps its rows has lost none on the days of other keys, though each key counts for itself.
DELETE FROM log;
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', sequence_by => 'lsn', check_cols => 'v');
SELECT load($$(2, 'a', 1, NULL, mar(1)), (1, 'a', 1, NULL, mar(2)), (3, 'a', 5, NULL, mar(2)),
              (3, 'a', 6, NULL, mar(3)), (3, 'b', 9, NULL, mar(4))$$);
DELETE FROM log WHERE id = 2;
CALL scd2.erase('h', 'id = 2');
INSERT INTO log VALUES (1, 'b', 2, NULL, mar(5));
CALL scd2.merge('h');
SELECT history('h');
