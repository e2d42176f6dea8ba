-- A key that the source and the target order differently.
\a\t
SET client_min_messages = warning;
CALL begin_test('key_collations');
CREATE TABLE log (id text COLLATE "C", v text, at timestamptz);
INSERT INTO log VALUES ('apple', 'a', mar(1)), ('apple', 'b', mar(2)), ('Berry', 'c', mar(1)),
                       ('Zucchini', 'd', mar(1));
CREATE TABLE h (id text COLLATE "en-US-x-icu", v text, at timestamptz, valid_from timestamptz, valid_to timestamptz);
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at');

-- The filter goes by the target's order, on both sides.
CALL scd2.merge('h', key_filter => $$id < 'M'$$);
SELECT history('h');
CALL scd2.merge('h');
SELECT rows_read, deleted FROM scd2.apply('h', mar(1), mar(9), prune => true, key_filter => $$id < 'M'$$);

-- And by the target's type: 10 is before 9 as text.
CREATE TABLE numbers AS SELECT id, 'a' AS v, mar(1) AS at FROM unnest('{2,10,95}'::int[]) id;
CREATE TABLE numbers_h (id text COLLATE "C", v text, at timestamptz, valid_from timestamptz, valid_to timestamptz);
SELECT scd2.define('numbers_h', source => 'numbers', key => 'id', updated_at => 'at', on_schema_change => 'ignore');
CALL scd2.merge('numbers_h', key_filter => $$id < '9'$$);
SELECT history('numbers_h');

-- A partition key with a collation of its own rules out a unique index.
CREATE TABLE parts (LIKE h) PARTITION BY RANGE (id COLLATE "C");
CREATE TABLE parts_all PARTITION OF parts DEFAULT;
SELECT scd2.define('parts', source => 'log', key => 'id', updated_at => 'at');
SELECT indexes_of('parts');
