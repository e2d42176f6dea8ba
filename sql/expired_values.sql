-- scd2.expire changes no later value of partial_cols, update_cols or overwrite_cols.
\a\t
CALL begin_test('expired_values');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, note text, at timestamptz);

-- Merges some rows, expires at the 3rd, changes the source, and runs twice from the 3rd on. It shows the versions that
-- reach past the limit: without the expiry, with it, and with the source trimmed up to it as well.
CREATE FUNCTION play(options text, rows text, change text, prune boolean) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    way     text;
    written bigint;
BEGIN
    FOREACH way IN ARRAY '{whole,expired,trimmed}'::text[] LOOP
        TRUNCATE log;
        EXECUTE 'INSERT INTO log VALUES ' || rows;
        EXECUTE format($q$SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', %s)$q$, options);
        CALL scd2.merge('h');
        IF way <> 'whole' THEN
            CALL scd2.expire('h', mar(3));
        END IF;
        DELETE FROM log WHERE way = 'trimmed' AND at < mar(3);
        EXECUTE change;
        FOR i IN 1..2 LOOP
            SELECT inserted + updated + deleted INTO written
            FROM scd2.apply('h', mar(3), mar(20), prune => prune, force => true);
        END LOOP;
        RETURN QUERY SELECT format('%-7s %s%s', way, line, CASE WHEN written > 0 THEN ', and wrote again' END)
        FROM history($q$(SELECT * FROM h WHERE (valid_to <= mar(3)) IS NOT TRUE) h$q$, $q$concat(v, '/', note)$q$) line;
        DROP TABLE h;
    END LOOP;
END $$;

-- The version at the limit has inherited its note. A later row of its day takes its place.
\set rows '$$(1, ''a'', ''kept'', mar(1)), (1, ''b'', NULL, mar(3)), (1, ''d'', ''new'', mar(9))$$'
\set later '$$INSERT INTO log VALUES (1, ''c'', NULL, mar(3, 6))$$'
SELECT play($$grain => 'day', partial_cols => 'note'$$, :rows, :later, true);
SELECT play($$partial_cols => 'note'$$, :rows, :later, true);
SELECT play($$grain => 'day', check_cols => 'v', partial_cols => 'note', update_cols => 'note'$$, :rows, :later, true);
SELECT play($$grain => 'day', check_cols => 'v', partial_cols => 'note', overwrite_cols => 'note'$$,
            $$(1, 'a', 'kept', mar(1)), (1, 'b', NULL, mar(3))$$, :later, true);

-- Its row is removed, and the next version inherits in its place. A trimmed source cannot tell whose value that was.
SELECT play($$partial_cols => 'note'$$, $$(1, 'a', 'kept', mar(1)), (1, 'b', NULL, mar(3)), (1, 'c', NULL, mar(5))$$,
            $$DELETE FROM log WHERE v = 'b'$$, true);

-- Its row stops supplying a note, and a deletion at the limit is taken back.
SELECT play($$partial_cols => 'note'$$, $$(1, 'a', 'old', mar(1)), (1, 'b', 'wrong', mar(3))$$,
            $$UPDATE log SET note = NULL WHERE v = 'b'$$, true);
SELECT play($$partial_cols => 'note', deleted_when => 'v IS NULL', hard_deletes => 'new_record'$$,
            $$(1, 'a', 'old', mar(1)), (1, NULL, NULL, mar(3))$$, $$UPDATE log SET v = 'b' WHERE v IS NULL$$, true);

-- A key that was deleted inherits nothing.
SELECT play($$partial_cols => 'note', deleted_when => 'v IS NULL'$$,
            $$(1, 'a', 'old', mar(1)), (1, NULL, NULL, mar(3)), (1, 'b', 'wrong', mar(5))$$,
            $$UPDATE log SET note = NULL WHERE v = 'b'$$, true);

-- A late row splits a version. Its earlier part gets back the value that it had then, if the source still has that.
\set rows '$$(1, ''a'', ''first'', mar(1)), (1, ''a'', ''second'', mar(2)), (1, ''a'', ''later'', mar(9))$$'
\set late '$$INSERT INTO log VALUES (1, ''b'', ''late'', mar(5))$$'
SELECT play($$check_cols => 'v', update_cols => 'note'$$, :rows, :late, false);
SELECT play($$strategy => 'dumps', check_cols => 'v', update_cols => 'note'$$, :rows, :late, false);
SELECT play($$check_cols => 'v', update_cols => 'note', partial_cols => 'note'$$,
            $$(1, 'z', 'first', mar(1)), (1, 'a', NULL, mar(2)), (1, 'a', 'later', mar(9))$$, :late, false);
SELECT play($$check_cols => 'v', update_cols => 'note', partial_cols => 'note'$$,
            $$(1, 'a', NULL, mar(1)), (1, 'a', 'later', mar(9))$$, :late, false);

-- So does a version whose last row is removed. Rows before begin_at give nothing.
SELECT play($$check_cols => 'v', overwrite_cols => 'note'$$, :rows, $$DELETE FROM log WHERE at = mar(9)$$, true);
SELECT play($$partial_cols => 'note', begin_at => '2025-03-02'$$, $$(1, 'a', 'early', mar(1)), (1, 'b', NULL, mar(3))$$,
            'SELECT', true);

-- A NULL gives way to an expired row's value only if a later row accounts for it, since it may have been erased.
SELECT play($$check_cols => 'v', update_cols => 'note'$$, $$(1, 'a', 'first', mar(1)), (1, 'a', NULL, mar(9))$$,
            :late, false);
TRUNCATE log;
INSERT INTO log VALUES (1, 'a', 'secret', mar(1)), (2, 'a', 'secret', mar(1)), (2, 'b', NULL, mar(3));
SELECT scd2.define('updated', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v',
                   update_cols => 'note'),
       scd2.define('partial', source => 'log', key => 'id', updated_at => 'at', partial_cols => 'note');
CALL scd2.merge('updated');
CALL scd2.merge('partial');
CALL scd2.expire('updated', mar(3));
CALL scd2.expire('partial', mar(3));
CALL scd2.erase('updated', 'id < 3', 'note', force => true);
CALL scd2.erase('partial', 'id < 3', 'note', force => true);
INSERT INTO log VALUES (1, 'b', NULL, mar(5));
CALL scd2.merge('updated', full_refresh => true);
CALL scd2.merge('partial', full_refresh => true);
SELECT history('updated', $$concat(v, '/', note)$$), history('partial', $$concat(v, '/', note)$$);
