-- A marker takes the deleting row's ignore_cols where they are not NULL.
CALL begin_test('who_deleted');
SET client_min_messages = warning;

CREATE FUNCTION signed(tab text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT history(tab, $l$concat(CASE WHEN is_deleted THEN '-' END, v, '/', editor, '/', note)$l$)
$$;
CREATE TABLE log (id int, v text, editor text, note text, gone boolean, at timestamptz);
CREATE PROCEDURE define_log(target text, strategy text DEFAULT 'log') LANGUAGE sql AS $$
    SELECT scd2.define(target, source => 'log', key => 'id', updated_at => 'at', strategy => strategy,
                       deleted_when => 'gone', ignore_cols => 'editor, note', hard_deletes => 'new_record',
                       max_delete_fraction => 1)
$$;

-- Key 1 is deleted by another, key 2 by its last editor, and key 3 by nobody known.
INSERT INTO log VALUES (1, 'a', 'ann', 'x', false, mar(1)), (1, NULL, 'bob', NULL, true, mar(5)),
                       (2, 'a', 'ann', 'x', false, mar(1)), (2, 'z', 'ann', NULL, true, mar(5)),
                       (3, 'a', 'ann', 'x', false, mar(1)), (3, NULL, NULL, NULL, true, mar(5));
CALL define_log('h');
CALL scd2.merge('h');
SELECT signed('h');
SELECT inserted, updated, deleted FROM scd2.apply('h', mar(1), mar(9));

-- A late row gives the markers its values, but for those that the deleting rows gave.
INSERT INTO log SELECT id, 'b', 'cat', 'y', false, mar(3) FROM generate_series(1, 3) id;
CALL scd2.merge('h', mar(3), mar(4));
SELECT signed('h');
CALL define_log('rebuilt');
CALL scd2.merge('rebuilt');
CALL define_log('dumped', 'dumps');
CALL scd2.merge('dumped', mar(5), mar(6));
CALL scd2.merge('dumped', mar(1), mar(2));
CALL scd2.merge('dumped', mar(3), mar(4));
SELECT differences('TABLE h', 'TABLE rebuilt') AS rebuilt, differences('TABLE h', 'TABLE dumped') AS dumped;

-- A marker that only repeats its version, as those of earlier releases do, is corrected in place.
UPDATE h SET editor = 'cat' WHERE is_deleted;
SELECT inserted, updated, deleted FROM scd2.apply('h', mar(5), mar(6));
SELECT differences('TABLE h', 'TABLE rebuilt');

-- Where the source has lost the deleting rows, what differed from the version stays.
DELETE FROM log WHERE gone;
INSERT INTO log SELECT id, 'c', 'dan', 'z', false, mar(4) FROM generate_series(1, 3) id;
CALL scd2.merge('h', mar(4), mar(5));
SELECT signed('(SELECT * FROM h WHERE is_deleted) markers');

-- A deleting row would bring an erased value back.
TRUNCATE log;
INSERT INTO log VALUES (1, 'z', 'bob', NULL, true, mar(5));
SELECT refused($$CALL scd2.erase('h', 'id = 1', columns => 'editor')$$);
CALL scd2.erase('h', 'id = 1', columns => 'v, note');

-- A marker whose version has expired keeps its values.
CALL scd2.expire('rebuilt', mar(5), force => true);
SELECT inserted, updated, deleted FROM scd2.apply('rebuilt', mar(5), mar(6));
SELECT signed('rebuilt');

-- Current state. A key that is missing has no deleting row.
TRUNCATE log;
INSERT INTO log SELECT id, 'a', 'ann', 'x', false, mar(1) FROM generate_series(1, 2) id;
CALL define_log('checked', 'check');
CALL scd2.merge('checked', as_of => mar(1));
UPDATE log SET gone = true, v = 'z', editor = 'bob', note = NULL WHERE id = 1;
DELETE FROM log WHERE id = 2;
CALL scd2.merge('checked', as_of => mar(2));
SELECT signed('checked');

-- Periods.
INSERT INTO log VALUES (1, 'a', 'ann', 'x', false, mar(0));
SELECT scd2.define('timed', source => 'log', key => 'id', updated_at => 'at', valid_until => $$at + interval '1 day'$$,
                   deleted_when => 'gone', ignore_cols => 'editor, note', hard_deletes => 'new_record');
CALL scd2.merge('timed');
SELECT signed('timed');

SELECT scd2.set_option('dumped', 'keep_undo', 1);
CREATE TABLE before AS TABLE dumped;
TRUNCATE log;
INSERT INTO log VALUES (1, NULL, 'eve', NULL, true, mar(5));
SELECT inserted, updated, deleted FROM scd2.apply('dumped', mar(5), mar(6), key_filter => 'id = 1');
CALL scd2.undo('dumped');
SELECT differences('TABLE dumped', 'TABLE before');
