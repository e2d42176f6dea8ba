-- Under sequence_by, rows that become void as they are corrected, and that count again.
\a\t
CALL begin_test('void_rows');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, lsn int, at timestamptz, gone boolean);

CREATE PROCEDURE start(rows text) LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h;
    DELETE FROM log;
    PERFORM scd2.define('h', source => 'log', key => 'id', updated_at => 'at', sequence_by => 'lsn',
                        check_cols => 'v', deleted_when => 'gone');
    EXECUTE 'INSERT INTO log VALUES ' || rows;
    PERFORM scd2.apply('h');
END $$;

-- A deletion is corrected to a change, which a late row voids in the same run.
CALL start($$(1, 'a', 1, mar(1), false), (1, NULL, 5, mar(5), true)$$);
UPDATE log SET v = 'c', gone = false WHERE lsn = 5;
INSERT INTO log VALUES (1, 'b', 9, mar(3));
CALL scd2.merge('h');
SELECT history('h');

-- A run on a range voids a row by one that no run has merged, and that is then taken back.
CALL start($$(1, 'a', 1, mar(1), false), (2, 'x', 1, mar(3), false)$$);
INSERT INTO log VALUES (1, 'slip', 9, mar(2)), (1, 'b', 5, mar(5));
CALL scd2.merge('h', mar(5), mar(6));
SELECT history('h');
DELETE FROM log WHERE v = 'slip';
CALL scd2.merge('h');
SELECT history('h');

-- The same for a stored version that lies after the range.
CALL start($$(1, 'a', 1, mar(1), false), (1, 'c', 7, mar(7), false)$$);
INSERT INTO log VALUES (1, 'slip', 9, mar(2)), (1, 'b', 5, mar(5));
CALL scd2.merge('h', mar(5), mar(6));
DELETE FROM log WHERE v = 'slip';
CALL scd2.merge('h');
SELECT history('h');

-- A range without a void row counts as merged.
INSERT INTO log VALUES (1, 'd', 8, mar(8));
CALL scd2.merge('h', mar(8), mar(9));
SELECT rows_read FROM scd2.apply('h');
