-- A stack of full copies. There is none of the 3rd.
\a\t
CALL begin_test('dumps');
CREATE TABLE stock (id text, v int, at timestamptz);
INSERT INTO stock VALUES ('a', 1, mar(1)), ('b', 1, mar(1)), ('c', 1, mar(1)),
                         ('a', 1, mar(2, 1)), ('b', 2, mar(2, 2)),
                         ('a', 1, mar(4)), ('b', 2, mar(4)), ('c', 1, mar(4));
SELECT scd2.define('h', source => 'stock', key => 'id', updated_at => 'at', strategy => 'dumps');
SELECT grain, check_cols, hard_deletes, max_delete_fraction FROM scd2.definitions WHERE target = 'h'::regclass;
CALL scd2.merge('h');
SELECT history('h');

-- Any order gives the same.
CREATE TABLE in_order AS TABLE h;
CREATE FUNCTION replay(VARIADIC days int[]) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE h;
    PERFORM scd2.apply('h', mar(day), mar(day + 1)) FROM unnest(days) day;
    RETURN differences('TABLE h', 'TABLE in_order');
END $$;
SELECT replay(4, 3, 2, 1), replay(2, 4, 1, 3), replay(1, 4, 3, 2), replay(4, 1, 2, 2);

-- A dump that is taken again beats what is stored, though that is later in the day.
DELETE FROM stock WHERE at::date = '2025-03-02';
INSERT INTO stock VALUES ('a', 1, mar(2)), ('b', 3, mar(2)), ('c', 1, mar(2));
CALL scd2.merge('h', mar(2), mar(3));
SELECT history('h');

-- A short dump is refused. The guard sees all keys, and stored deletions do not count.
INSERT INTO stock VALUES ('a', 1, mar(5));
SELECT refused($$CALL scd2.merge('h')$$);
SELECT refused($q$CALL scd2.merge('h', key_filter => $$id = 'b'$$)$q$);
CALL scd2.merge('h', key_filter => $$id = 'b'$$, force => true);
CALL scd2.merge('h');
CALL scd2.merge('h', full_refresh => true);
SELECT history('h');

-- Markers, and no deletions at all.
SELECT inserted FROM unnest(ARRAY['new_record', 'ignore']) rule,
     scd2.apply(scd2.define(rule, source => 'stock', key => 'id', updated_at => 'at', strategy => 'dumps',
                            hard_deletes => rule, max_delete_fraction => 1));
SELECT history('new_record', 'concat(v, is_deleted)'), history('ignore');

-- A listed source that misses a dump deletes nothing. One that starts late has missed none.
CREATE TABLE east (id text, v int, day date);
CREATE TABLE west (LIKE east);
INSERT INTO east VALUES ('e1', 1, '2025-03-01'), ('e2', 1, '2025-03-01'), ('e1', 1, '2025-03-02'),
                        ('e1', 1, '2025-03-03'), ('e1', 2, '2025-03-04'), ('e1', 2, '2025-03-05');
INSERT INTO west VALUES ('w1', 1, '2025-03-03'), ('w2', 1, '2025-03-03'), ('w1', 1, '2025-03-05');
SELECT scd2.define('both_h', source => 'east, west', key => 'id', updated_at => 'day', strategy => 'dumps');
CALL scd2.merge('both_h');
SELECT history('both_h');
INSERT INTO west VALUES ('w1', 1, '2025-03-04');
CALL scd2.merge('both_h');
SELECT history('both_h');

-- A late dump brings a and b, which the next one lacks. That one is judged by all the keys before it.
CREATE TABLE shelf (shop int, id text, at timestamptz);
INSERT INTO shelf VALUES (1, 'c', mar(3)), (2, 'x', mar(1)), (2, 'y', mar(1)), (2, 'z', mar(1));
SELECT scd2.define('shelf_h', source => 'shelf', key => 'shop, id', updated_at => 'at', strategy => 'dumps',
                   delete_scope => 'shop', max_delete_fraction => 0.5);
SELECT inserted FROM scd2.apply('shelf_h');
INSERT INTO shelf VALUES (1, 'a', mar(1)), (1, 'b', mar(1));
SELECT refused($$CALL scd2.merge('shelf_h', mar(1), mar(2))$$);

-- Keys that came in between count too, though the run has no other business with them.
INSERT INTO shelf SELECT 1, id, mar(day) FROM unnest('{d,e}'::text[]) id, generate_series(2, 3) day;
SELECT inserted FROM scd2.apply('shelf_h', mar(2), mar(4));
INSERT INTO shelf VALUES (1, 'a', mar(2)), (1, 'b', mar(2));
SELECT inserted FROM scd2.apply('shelf_h', mar(1), mar(2));
SELECT id, valid_from, valid_to FROM shelf_h WHERE shop = 1 ORDER BY id;

-- A dump says nothing of a scope that it has no rows for, so a trimmed source cannot prune that one.
CREATE TABLE north (shop text, id text, at timestamptz);
CREATE TABLE south (LIKE north);
INSERT INTO north VALUES ('n', 'a', mar(1)), ('n', 'a', mar(3));
INSERT INTO south VALUES ('s', 'b', mar(1)), ('s', 'c', mar(1));
SELECT inserted FROM scd2.apply(scd2.define('shops_h', source => 'north, south', key => 'shop, id', updated_at => 'at',
                                            strategy => 'dumps', delete_scope => 'shop'));
DELETE FROM north WHERE at = mar(1);
SELECT refused($$CALL scd2.merge('shops_h', mar(1), mar(2), prune => true)$$);

-- In a scope that it has rows for, it can.
DELETE FROM south WHERE id = 'c';
SELECT deleted FROM scd2.apply('shops_h', mar(1), mar(2), prune => true, key_filter => $$shop = 's'$$);
SELECT history('shops_h', 'shop');
