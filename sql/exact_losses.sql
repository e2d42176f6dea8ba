-- What a catch-up still knows of rows that have left the source.
\a\t
CALL begin_test('exact_losses');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, at timestamptz, seq int, gone boolean);
CREATE PROCEDURE load(target text, check_cols text = 'v', order_by text = NULL, partial_cols text = NULL,
                      prune boolean = NULL) LANGUAGE sql AS $$
    SELECT scd2.apply(scd2.define(target, source => 'log', strategy => 'log', time_zone => 'UTC', key => 'id',
                                  updated_at => 'at', deleted_when => 'gone', check_cols => check_cols,
                                  order_by => order_by, partial_cols => partial_cols, prune => prune))
$$;

-- A row that folded may outrank a late one of its instant. Without order_by, the late one corrects it.
INSERT INTO log VALUES (1, 'a', mar(1), 1), (1, 'a', mar(5), 3), (2, 'a', mar(5), 1), (2, 'b', mar(8), 4);
CALL load('ranked', order_by => 'seq');
CALL load('unranked');
DELETE FROM log WHERE at < mar(8);
INSERT INTO log VALUES (1, 'b', mar(5), 2);
SELECT split_part(refused($$CALL scd2.merge('ranked')$$), E'\n', 1);
CALL scd2.merge('unranked');
SELECT history('unranked WHERE id = 1');
INSERT INTO log VALUES (1, 'a', mar(5), 3), (2, 'a', mar(5), 1);
CALL scd2.merge('ranked');
SELECT history('ranked WHERE id = 1');

-- The newest instant may come in several loads.
INSERT INTO log VALUES (1, 'a', mar(9), 5), (2, 'b', mar(9), 6);
CALL scd2.merge('ranked');
TRUNCATE log;
INSERT INTO log VALUES (1, 'c', mar(9), 7);
CALL scd2.merge('ranked');
SELECT history('ranked WHERE id = 1');

-- A marker does not show whether its deletion outranks a late row.
TRUNCATE log;
INSERT INTO log VALUES (1, 'a', mar(1), 1, false), (1, 'a', mar(5), 3, true), (1, 'c', mar(5, 9), 4, false);
SELECT inserted FROM scd2.apply(scd2.define('markers', source => 'log', strategy => 'log', time_zone => 'UTC',
                                            key => 'id', updated_at => 'at', order_by => 'seq',
                                            deleted_when => 'gone', hard_deletes => 'new_record'));
TRUNCATE log;
INSERT INTO log VALUES (1, 'b', mar(5), 2, false);
SELECT split_part(refused($$CALL scd2.merge('markers')$$), E'\n', 1);

-- No row has folded, but the version of the 5th may have inherited the value that a late row changes.
TRUNCATE log;
INSERT INTO log VALUES (1, 'a', mar(1)), (1, NULL, mar(5));
CALL load('inherits', check_cols => NULL, partial_cols => 'v');
TRUNCATE log;
INSERT INTO log VALUES (1, 'b', mar(3));
SELECT split_part(refused($$CALL scd2.merge('inherits')$$), E'\n', 1);
INSERT INTO log VALUES (1, NULL, mar(5));
CALL scd2.merge('inherits');
SELECT history('inherits');

-- A deletion that came first has folded, and left the target empty.
TRUNCATE log;
INSERT INTO log VALUES (1, NULL, mar(5), NULL, true);
CALL load('empty');
TRUNCATE log;
INSERT INTO log VALUES (1, 'a', mar(3));
SELECT split_part(refused($$CALL scd2.merge('empty')$$), E'\n', 1);
INSERT INTO log VALUES (1, NULL, mar(5), NULL, true);
CALL scd2.merge('empty');
SELECT history('empty');

-- The version that a run with a key_filter wrote does not stand in for the row of its day that folded.
TRUNCATE log;
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'a', mar(5));
CALL load('filtered');
TRUNCATE log;
INSERT INTO log VALUES (1, 'b', mar(3)), (2, 'x', mar(5, 12));
CALL scd2.merge('filtered', key_filter => 'id = 2');
SELECT split_part(refused($$CALL scd2.merge('filtered')$$), E'\n', 1);

-- A prune finds a day that only a run with a key_filter has merged.
TRUNCATE log;
INSERT INTO log VALUES (1, 'a', mar(2)), (1, 'b', mar(3)), (1, 'c', mar(5)), (1, 'd', mar(6)), (1, 'e', mar(7));
CALL load('pruned', prune => true);
INSERT INTO log VALUES (1, 'slip', mar(9));
CALL scd2.merge('pruned', key_filter => 'id = 1');
DELETE FROM log WHERE v = 'slip';
CALL scd2.merge('pruned');
SELECT history('pruned');

-- A late row in time that was trimmed is the oldest, and costs none of that time's history.
DELETE FROM log WHERE at < mar(4);
CALL scd2.merge('pruned');
DELETE FROM log WHERE at < mar(6);
INSERT INTO log VALUES (2, 'late', mar(1));
CALL scd2.merge('pruned');
DELETE FROM log WHERE v = 'e';
CALL scd2.merge('pruned');
SELECT history('pruned');

-- Once the trimmed rows are back, the prune reaches them again.
INSERT INTO log VALUES (1, 'a', mar(2)), (1, 'b', mar(3)), (1, 'c', mar(5));
CALL scd2.merge('pruned');
DELETE FROM log WHERE v = 'b';
CALL scd2.merge('pruned');
SELECT history('pruned');

-- A late dump that is the oldest in a refilled staging table has not been cut, though its day has lost rows.
TRUNCATE log;
INSERT INTO log VALUES (1, 'a', mar(1, 8)), (1, 'a', mar(1, 10));
SELECT inserted FROM scd2.apply(scd2.define('hourly', source => 'log', strategy => 'dumps', time_zone => 'UTC',
                                            key => 'id', updated_at => 'at', grain => 'hour'));
TRUNCATE log;
INSERT INTO log VALUES (1, 'late', mar(1, 9)), (1, 'b', mar(1, 11));
CALL scd2.merge('hourly');
SELECT history('hourly');

-- Where instants are not enough, an earlier dump of the day does not stand in for one that is gone.
TRUNCATE log;
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'a', mar(2, 10));
SELECT inserted FROM scd2.apply(scd2.define('lenient', source => 'log', strategy => 'dumps', time_zone => 'UTC',
                                            key => 'id', updated_at => 'at', grain => 'hour',
                                            hard_deletes => 'ignore'));
TRUNCATE log;
INSERT INTO log VALUES (1, 'late', mar(2, 9));
SELECT split_part(refused($$CALL scd2.merge('lenient')$$), E'\n', 1);
