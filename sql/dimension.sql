-- Columns that are overwritten, updated in place, or sent only when they change.
\a\t
SET client_min_messages = warning;
CALL begin_test('dimension');
CREATE TABLE log (id int, city text, email text, points int, gone boolean, at timestamptz);
INSERT INTO log VALUES (1, 'Rome', 'p', 1, false, mar(1)), (1, 'Rome', 'p', 2, false, mar(3)),
                       (1, 'Rome', 'p', 3, false, mar(6)), (1, 'Kyiv', 'q', 4, false, mar(8));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', overwrite_cols => 'email',
                   update_cols => 'points',
                   deleted_when => 'gone', hard_deletes => 'new_record',
                   column_names => '{"version_number": "n", "written_at": "written"}');
SELECT columns_of('h');
CREATE FUNCTION shown() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT history('h', $l$concat_ws('/', n, city, email, points, nullif(is_deleted, false))$l$)
$$;
CALL scd2.merge('h');
SELECT shown();

-- A daily run reads only its own rows, and stamps only what it writes.
INSERT INTO log VALUES (1, 'Kyiv', 'q', 5, false, mar(10));
SELECT rows_read, inserted, updated FROM scd2.apply('h', mar(10), mar(11));
SELECT city FROM h WHERE written = (SELECT max(written) FROM h);
INSERT INTO log VALUES (1, 'Kyiv', 'r', 5, false, mar(11)), (1, NULL, NULL, NULL, true, mar(12));
SELECT rows_read, inserted, updated FROM scd2.apply('h', mar(11), mar(13));
SELECT shown();

-- An old range brings nothing back. A late row splits a version, whose first part returns to an earlier value.
SELECT inserted + updated + deleted FROM scd2.apply('h', mar(1), mar(2));
INSERT INTO log VALUES (1, 'Bern', 'old', 9, false, mar(5));
CALL scd2.merge('h', mar(5), mar(6));
SELECT shown();

-- Rows that had folded are taken out.
DELETE FROM log WHERE at IN (mar(10), mar(11));
CALL scd2.merge('h', mar(10), mar(13), prune => true);
SELECT shown();
SELECT count(*) FROM scd2.verify('h', against_source => true);

-- Rows that tie, and differ only in such a column.
INSERT INTO log VALUES (2, 'Rome', 'a', 1, false, mar(20)), (2, 'Rome', 'b', 1, false, mar(20));
SELECT refused($$CALL scd2.merge('h')$$);

-- A partial feed through a staging table. A day's earlier rows count, also once they are gone.
CREATE TABLE feed (id int, x text, y text, gone boolean, at timestamptz);
SELECT scd2.define('feed_h', source => 'feed', key => 'id', updated_at => 'at', grain => 'day', deleted_when => 'gone',
                   partial_cols => '*');
CREATE PROCEDURE load(VARIADIC batch feed[]) LANGUAGE sql AS $$
    DELETE FROM feed; INSERT INTO feed SELECT * FROM unnest(batch); SELECT scd2.apply('feed_h')
$$;
CALL load((1, 'a', 'm', false, mar(1))::feed, (1, 'b', NULL, false, mar(3, 9))::feed);
CALL load((1, NULL, 'n', false, mar(3, 12))::feed);
SELECT history('feed_h', 'concat(x, y)'), inserted + updated + deleted FROM scd2.apply('feed_h');
CALL load((1, NULL, NULL, true, mar(4))::feed, (1, NULL, 'o', false, mar(5))::feed);
SELECT history('feed_h', 'concat(x, y)');
-- Any two rows that tie and differ, though both lose their day.
SELECT refused($$CALL load((1, 'c', NULL, false, mar(6))::feed, (1, 'd', NULL, false, mar(6))::feed,
                           (1, NULL, 'p', false, mar(6, 1))::feed)$$);

-- A placeholder in each type that can hold one. NULL is then a value.
CREATE TABLE big (id int, t text, c char(9), b bytea, j json, jb jsonb, a text[], n int, at timestamptz);
INSERT INTO big VALUES (1, 't', 'c', 'b', '[1]', '[2]', '{3}', 4, mar(1)),
                       (1, '__same', '__same', '__same', '"__same"', '"__same"', '{__same}', NULL, mar(2)),
                       (1, NULL, '__same!', '__sam', '{"a": "__same"}', '["__same", 1]', '{__same,__same}', 5, mar(3));
SELECT scd2.define('big_h', source => 'big', key => 'id', updated_at => 'at', partial_cols => '*',
                   unchanged_value => '__same');
CALL scd2.merge('big_h');
SELECT t, c, encode(b, 'escape'), j, jb, a, n FROM big_h ORDER BY valid_from;

-- Current state, with a first version that begins before the first run.
CREATE TABLE people (id int, city text, email text, points int, born timestamptz);
INSERT INTO people VALUES (1, 'Rome', 'p', 1, mar(1)), (2, 'Bern', 'z', 1, NULL), (3, 'Oslo', 'y', 1, mar(9));
SELECT scd2.define('people_h', source => 'people', key => 'id', strategy => 'check', overwrite_cols => 'email',
                   update_cols => 'points', partial_cols => 'email', first_valid_from => 'born');
CALL scd2.merge('people_h', as_of => mar(3));
UPDATE people SET city = 'Kyiv', email = NULL, points = 2 WHERE id = 1;
CALL scd2.merge('people_h', as_of => mar(4));
UPDATE people SET email = 'q', points = 3 WHERE id = 1;
CALL scd2.merge('people_h', as_of => mar(5));
SELECT history('people_h', $$concat_ws('/', city, email, points)$$);

-- In a log, a late row becomes the first version, and the former first returns to its own instant, with its id.
CREATE TABLE early (id int, v text, at timestamptz);
INSERT INTO early VALUES (1, 'b', mar(5));
SELECT scd2.define('early_h', source => 'early', key => 'id', updated_at => 'at',
                   first_valid_from => $$timestamptz '-infinity'$$, column_names => '{"scd_id": "scd_id"}');
CALL scd2.merge('early_h');
SELECT history('early_h'), inserted + updated + deleted FROM scd2.apply('early_h', mar(1), mar(9), prune => true);
INSERT INTO early VALUES (1, 'a', mar(3));
CALL scd2.merge('early_h', mar(3), mar(4));
SELECT history('early_h'), bool_and(scd_id = md5('1|' || at)) FROM early_h;

-- Only a shop that sends a dump loses keys, and only its keys count for the guard.
CREATE TABLE stock (shop int, item text, at timestamptz);
INSERT INTO stock VALUES (1, 'a', mar(1)), (1, 'b', mar(1)), (NULL, 'c', mar(2)), (NULL, 'd', mar(2)),
                         (NULL, 'e', mar(2)), (1, 'a', mar(3));
SELECT scd2.define('stock_h', source => 'stock', key => 'item, shop', updated_at => 'at', strategy => 'dumps',
                   delete_scope => 'shop', max_delete_fraction => 0.5);
CALL scd2.merge('stock_h');
SELECT history('stock_h', 'item', 'shop');
INSERT INTO stock VALUES (NULL, 'c', mar(4));
SELECT refused($$CALL scd2.merge('stock_h')$$);
CREATE TABLE shelf AS SELECT shop, item FROM stock WHERE at < mar(3);
SELECT scd2.define('shelf_h', source => 'shelf', key => 'shop, item', strategy => 'check', hard_deletes => 'invalidate',
                   delete_scope => 'shop', max_delete_fraction => 0.5);
CALL scd2.merge('shelf_h', as_of => mar(1));
DELETE FROM shelf WHERE item <> 'c';
SELECT refused($$CALL scd2.merge('shelf_h', as_of => mar(2), key_filter => $f$item = 'd'$f$)$$);
CALL scd2.merge('shelf_h', as_of => mar(2), force => true);
SELECT history('shelf_h', 'item', 'shop');

-- Bad options change nothing.
SELECT refused(format($$SELECT scd2.define('bad', source => 'log', key => 'id', updated_at => 'at', %s)$$, options))
FROM unnest(ARRAY[
    $$overwrite_cols => 'email', update_cols => 'email'$$,
    $$check_cols => '*, email', overwrite_cols => 'email'$$,
    $$overwrite_cols => 'id'$$,
    $$update_cols => 'gone', deleted_when => 'gone'$$,
    $$update_cols => 'pionts'$$,
    $$check_cols => 'city', partial_cols => '*'$$,
    $$partial_cols => '*', strategy => 'dumps'$$,
    $$unchanged_value => 'x'$$,
    $$first_valid_from => 'points'$$,
    $$delete_scope => 'id'$$,
    $$delete_scope => 'city', strategy => 'dumps'$$,
    $$delete_scope => 'id', strategy => 'check', hard_deletes => 'ignore'$$]) options;
SELECT to_regclass('bad') IS NULL;
SELECT refused($$SELECT scd2.define('early_h', source => 'early', key => 'id', updated_at => 'at',
                                    column_names => '{"scd_id": "scd_id"}')$$);

-- A late row moves a version's start, while a later row has changed. One run settles the values.
CREATE TABLE visits (id int, v text, email text, login text, at timestamptz);
INSERT INTO visits VALUES (1, 'a', 'old', 'old', mar(3)), (1, 'a', 'old', 'old', mar(4));
SELECT inserted FROM scd2.apply(scd2.define('visits_h', source => 'visits', key => 'id', updated_at => 'at',
                                            grain => 'day', strategy => 'dumps',
                                            overwrite_cols => 'email', update_cols => 'login'));
INSERT INTO visits VALUES (1, 'a', 'first', 'first', mar(1));
UPDATE visits SET email = 'new', login = 'new' WHERE at = mar(4);
SELECT inserted, updated, deleted FROM scd2.apply('visits_h', mar(1), mar(2));
SELECT history('visits_h', $$email || '/' || login$$);
SELECT inserted, updated, deleted FROM scd2.apply('visits_h', mar(1), mar(2));

-- A version loses its first row, which alone had supplied two values. The next row takes its place, without them.
-- Key 1 loses it to a prune, and key 2 to a deletion.
CREATE TABLE sparse (id int, v text, email text, login text, gone boolean, at timestamptz);
INSERT INTO sparse
SELECT id, 'a', sent, sent, false, mar(day)
FROM (VALUES (3, 'sent'), (5, NULL)) r (day, sent), generate_series(1, 2) id;
SELECT inserted FROM scd2.apply(scd2.define('sparse_h', source => 'sparse', key => 'id', updated_at => 'at',
                                            grain => 'day', deleted_when => 'gone',
                                            overwrite_cols => 'email', update_cols => 'login',
                                            partial_cols => 'email, login'));
UPDATE sparse SET gone = true WHERE id = 2 AND at = mar(3);
CALL scd2.merge('sparse_h', mar(3), mar(4), force => true);
DELETE FROM sparse WHERE id = 1 AND at = mar(3);
CALL scd2.merge('sparse_h', mar(3), mar(4), prune => true, force => true);
SELECT history('sparse_h', $$format('%s/%s/%s', v, email, login)$$);

-- Key 1 gains a late row and key 2 loses one, while a correction of the next version waits to be merged.
TRUNCATE sparse;
INSERT INTO sparse (id, v, email, login, at) VALUES (1, 'b', NULL, NULL, mar(5)), (2, 'a', NULL, NULL, mar(1)),
                                                    (2, 'a', 'sent', 'sent', mar(3)), (2, 'b', NULL, NULL, mar(5));
SELECT inserted
FROM scd2.apply(scd2.define('waiting_h', source => 'sparse', key => 'id', updated_at => 'at', grain => 'day',
                                            overwrite_cols => 'email', update_cols => 'login',
                                            partial_cols => 'email, login'));
UPDATE sparse SET v = 'c' WHERE at = mar(5);
UPDATE sparse SET id = 1 WHERE at = mar(3);
CALL scd2.merge('waiting_h', mar(3), mar(4), prune => true, force => true);
CALL scd2.merge('waiting_h', mar(5), mar(6));
SELECT history('waiting_h', $$format('%s/%s/%s', v, email, login)$$);

-- The only row that supplied the values had folded, and is pruned.
INSERT INTO sparse (id, v, email, login, at) VALUES (3, 'a', NULL, NULL, mar(1)), (3, 'a', 'sent', 'sent', mar(3));
CALL scd2.merge('waiting_h', mar(1), mar(4));
DELETE FROM sparse WHERE id = 3 AND at = mar(3);
CALL scd2.merge('waiting_h', mar(3), mar(4), prune => true, force => true);
SELECT v, email, login FROM waiting_h WHERE id = 3;

-- A prune beyond all merged time, after a row that is still to be merged, writes nothing when it is repeated.
INSERT INTO sparse (id, v, email, login, at) VALUES (4, 'a', 'sent', 'sent', mar(11)), (4, 'b', NULL, NULL, mar(13));
SELECT inserted FROM scd2.apply('waiting_h', mar(13), mar(14), prune => true);
SELECT inserted, updated, deleted FROM scd2.apply('waiting_h', mar(13), mar(14), prune => true);
CALL scd2.merge('waiting_h', mar(11), mar(12));
SELECT v, email, login FROM waiting_h WHERE id = 4 ORDER BY valid_from;
