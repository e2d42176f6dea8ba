-- Tracked columns: an event that changes none of them leaves no version.
\a\t
CALL begin_test('folding');
CREATE TABLE log (id int, v text, note text, seq int, at timestamptz, loaded timestamptz);
INSERT INTO log
SELECT 1, v, note, day, mar(day), mar(day)
FROM (VALUES (1, 'a', 'x'), (2, 'a', 'x'), (3, 'a', 'y'), (4, NULL, 'y'), (5, NULL, 'y')) t (day, v, note);

SELECT r.target, inserted
FROM (VALUES ('nothing', NULL, NULL), ('star', '*', NULL), ('h', 'v', NULL),
             ('ignoring', NULL, 'v')) o (name, tracked, ignored),
     scd2.apply(scd2.define(name, source => 'log', key => 'id', updated_at => 'at', order_by => 'seq',
                            loaded_at => 'loaded', grain => 'day', check_cols => tracked, ignore_cols => ignored)) r;
SELECT history(t, 'concat(v, note)') FROM unnest(ARRAY['nothing', 'star', 'h', 'ignoring']) t;

-- A late row uncovers a folded one, however far after the range that is.
TRUNCATE log, h;
INSERT INTO log (id, v, at) VALUES (1, 'a', mar(1)), (1, 'a', mar(28)), (1, 'a', mar(29)), (2, 'a', mar(1)),
                                   (2, 'b', mar(10));
CALL scd2.merge('h');
INSERT INTO log (id, v, at) VALUES (1, 'late', mar(4));
SELECT history('scd2.snapshot_range(NULL::h, mar(4), mar(5))');
CALL scd2.merge('h', mar(4), mar(5));
SELECT history('h');

-- A late row folds the stored version after it, and its removal brings that back.
INSERT INTO log (id, v, at) VALUES (2, 'b', mar(4));
CALL scd2.merge('h', mar(4), mar(5), key_filter => 'id = 2');
SELECT history('h');
DELETE FROM log WHERE at = mar(4);
INSERT INTO log (id, v, at) VALUES (3, 'a', mar(4));
CALL scd2.merge('h', mar(4), mar(5), prune => true);
SELECT history('h');

-- A bucket whose new winner repeats the version before it loses its version.
INSERT INTO log (id, v, at) VALUES (2, 'a', mar(10, 12));
CALL scd2.merge('h', mar(10), mar(11));

-- Time that no run has merged is left alone.
INSERT INTO log (id, v, at) VALUES (1, 'late', mar(20)), (1, 'unseen', mar(31));
DELETE FROM log WHERE id = 1 AND at IN (mar(28), mar(29));
CALL scd2.merge('h', mar(20), mar(21));
SELECT history('h');

-- Extension only
-- A backfill from the newest day to the oldest reads each row only a few times.
TRUNCATE log, h;
INSERT INTO log (id, v, at)
SELECT id, day / (id * 3), mar(day) FROM generate_series(1, 10) id, generate_series(1, 200) day;
SELECT sum(rows_read) < 4 * 2000 FROM generate_series(200, 1, -1) day, scd2.apply('h', mar(day), mar(day + 1));
SELECT differences('SELECT id, valid_from FROM h', 'SELECT id, min(at) FROM log GROUP BY id, v');
