-- What would keep deleted keys alive, or bring in a key that is none.
\a\t
SET client_min_messages = warning;
CALL begin_test('dumps_guards');

-- Rows of one day may differ in time, as long as each key has one.
CREATE TABLE stock (id int, v text, at timestamptz);
INSERT INTO stock VALUES (1, 'a', mar(1, 6)), (2, 'b', mar(1, 7)), (1, 'a', mar(2, 6)), (2, 'b', mar(2, 7));
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'stock', key => 'id', updated_at => 'at',
                                            strategy => 'dumps'));

-- A second dump of a day needs a grain that was chosen, whatever the call.
INSERT INTO stock VALUES (1, 'a', mar(2, 18));
SELECT refused($$CALL scd2.merge('h', mar(2), mar(3))$$);
SELECT left(refused($$CALL scd2.merge('h', force => true)$$), 5),
       left(refused($$CALL scd2.merge('h', key_filter => 'id = 2')$$), 5),
       refused($$CALL scd2.merge('h', mar(1), mar(2))$$);
SELECT scd2.set_option('h', 'grain', 'day');
SELECT inserted FROM scd2.apply('h', mar(2), mar(3));

-- A source may miss three dumps, though the staging tables are emptied. One that never delivered misses none.
CREATE TABLE east (id int, v text, at timestamptz);
CREATE TABLE west (LIKE east);
CREATE TABLE north (LIKE east);
SELECT scd2.define('all_h', source => 'east, west, north', key => 'id', updated_at => 'at', strategy => 'dumps');
INSERT INTO east VALUES (1, 'a', mar(1));
INSERT INTO west VALUES (9, 'z', mar(1));
SELECT inserted FROM scd2.apply('all_h');
TRUNCATE east, west;
INSERT INTO east SELECT 1, 'a', mar(day) FROM generate_series(2, 4) day;
SELECT inserted FROM scd2.apply('all_h');
TRUNCATE east;
INSERT INTO east VALUES (1, 'b', mar(5));
SELECT refused($$CALL scd2.merge('all_h')$$);

-- A range is not refused. force settles it for that source, and for no other.
SELECT inserted FROM scd2.apply('all_h', mar(5), mar(6));
SELECT inserted FROM scd2.apply('all_h', force => true);
SELECT state -> 'settled' FROM scd2.targets WHERE target = 'all_h'::regclass;
INSERT INTO north VALUES (5, 'n', mar(6));
INSERT INTO east VALUES (1, 'b', mar(6));
SELECT inserted FROM scd2.apply('all_h');
INSERT INTO east SELECT 1, 'b', mar(day) FROM generate_series(7, 10) day;
SELECT split_part(refused($$CALL scd2.merge('all_h')$$), E'\n', 1);

-- With the source in the key, each dump deletes its own keys at its own instant, and waits for no other.
TRUNCATE east, west;
INSERT INTO east SELECT id, 'a', mar(day) FROM generate_series(1, 3) id, generate_series(1, 9) day
WHERE id < 3 OR day < 3;
INSERT INTO west VALUES (1, 'y', mar(1)), (2, 'z', mar(1)), (1, 'y', mar(3, 12));
SELECT scd2.define('own', source => 'east, west', key => 'origin, id', updated_at => 'at', strategy => 'dumps',
                   column_names => '{"source": "origin"}');
SELECT inserted FROM scd2.apply('own');
SELECT history('own', key => $$right(origin, 4) || id$$);

-- A late dump ends at the next of its own source. Each is judged by its own keys.
TRUNCATE east, west;
INSERT INTO west VALUES (1, 'x', mar(1, 6)), (2, 'z', mar(1, 6));
SELECT inserted FROM scd2.apply('own', mar(1), mar(2));
SELECT history('own', key => $$right(origin, 4) || id$$);
INSERT INTO east VALUES (1, 'a', mar(10)), (2, 'a', mar(10));
INSERT INTO west VALUES (7, 'n', mar(10, 1));
SELECT refused($$CALL scd2.merge('own', mar(10), mar(11))$$);

-- The keys of a source that is off the list are left alone.
SELECT scd2.set_option('own', 'source', 'east');
SELECT updated FROM scd2.apply('own', mar(10), mar(11));

-- A blank line is no key, no dump, and no row without a time. A NULL key that has a value is a key.
CREATE TYPE pair AS (x int, y int);
CREATE TABLE lines (id int, v pair, at timestamptz, loaded timestamptz);
INSERT INTO lines VALUES (1, (1, 1), mar(1), mar(1)), (NULL, NULL, mar(1), mar(1)), (NULL, NULL, mar(2), mar(2)),
                         (NULL, NULL, NULL, NULL), (1, (1, 1), mar(3), mar(3)), (NULL, (NULL, NULL), mar(3), mar(3));
SELECT rows_read FROM scd2.apply(scd2.define('lines_h', source => 'lines', key => 'id', updated_at => 'at',
                                             loaded_at => 'loaded', strategy => 'dumps',
                                             column_names => '{"source": "origin"}'));
SELECT history('lines_h');

-- So it is no change to catch up with.
CREATE TABLE sheet (id int, v text, at timestamptz);
INSERT INTO sheet VALUES (1, 'a', mar(1)), (NULL, NULL, mar(1)), (NULL, NULL, NULL);
SELECT rows_read FROM scd2.apply(scd2.define('sheet_h', source => 'sheet', key => 'id', updated_at => 'at',
                                             strategy => 'dumps'), mar(1), mar(2));
SELECT inserted FROM scd2.apply('sheet_h');
SELECT rows_read FROM scd2.apply('sheet_h', mar(1), mar(2));
SELECT rows_read FROM scd2.apply('sheet_h');

-- Extension only
-- The time may come from the name of a partition.
CREATE TABLE parts (id int, v text);
CREATE TABLE "2025-03-01" () INHERITS (parts);
INSERT INTO "2025-03-01" VALUES (1, 'a'), (NULL, NULL);
SELECT inserted FROM scd2.apply(scd2.define('parts_h', source => 'parts', key => 'id', strategy => 'dumps',
                                            updated_at => $$btrim(tableoid::regclass::text, '"')::date$$));
