-- Under sequence_by, a row that has left the source may have voided one that arrives later.
\a\t
CALL begin_test('lost_positions');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, lsn int, at timestamptz, gone boolean);

CREATE PROCEDURE start() LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h;
    PERFORM scd2.define('h', source => 'log', key => 'id', updated_at => 'at', sequence_by => 'lsn',
                        check_cols => 'v', deleted_when => 'gone');
END $$;

-- Merges a load, by default after emptying the source.
CREATE FUNCTION load(rows text, keeps boolean DEFAULT false) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM log WHERE NOT keeps;
    EXECUTE 'INSERT INTO log VALUES ' || rows;
    PERFORM scd2.apply('h');
    RETURN QUERY SELECT history('h');
END $$;

-- A deletion. The row would revive the key.
CALL start();
SELECT load($$(1, 'a', 5, mar(1), false), (1, NULL, 11, mar(2), true)$$);
SELECT refused($q$SELECT load($$(1, 'read', 10, mar(3))$$)$q$);
-- Rows that come in order pass, and the position is still known after them.
SELECT load($$(2, 'm', 12, mar(2, 6))$$);
SELECT refused($q$SELECT load($$(1, 'read', 10, mar(3))$$)$q$);
-- So does a row that a stored version voids.
SELECT load($$(2, 'read', 10, mar(3))$$);
INSERT INTO log VALUES (1, 'read', 10, mar(3));
SELECT inserted FROM scd2.apply('h', force => true);
SELECT load($$(1, 'b', 13, mar(3, 6))$$, keeps => true);

-- A row that folded.
CALL start();
SELECT load($$(1, 'a', 5, mar(1)), (1, 'a', 11, mar(2))$$);
SELECT refused($q$SELECT load($$(1, 'read', 10, mar(3))$$)$q$);

-- Rows that are put back settle it, also after a run has missed them.
SELECT load($$(2, 'm', 12, mar(2, 6))$$);
SELECT load($$(1, 'a', 5, mar(1)), (1, 'a', 11, mar(2)), (1, 'read', 10, mar(3))$$, keeps => true);

-- A version of the same position voids nothing, so it settles nothing.
CALL start();
SELECT load($$(1, 'a', 5, mar(1)), (1, 'a', 11, mar(2))$$);
SELECT left(refused($q$SELECT load($$(1, 'read', 5, mar(3))$$)$q$), 60);

-- A source that keeps its rows is right.
CALL start();
SELECT load($$(1, 'a', 5, mar(1), false), (1, NULL, 11, mar(2), true)$$);
SELECT load($$(1, 'read', 10, mar(3))$$, keeps => true);

-- Where every row left a version, each key may count for itself.
CALL start();
SELECT load($$(1, 'a', 1, mar(1)), (2, 'm', 7, mar(2))$$);
SELECT load($$(1, 'b', 2, mar(3))$$);
