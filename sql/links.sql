-- Facts that follow their target.
CALL begin_test('links');

CREATE TABLE log (id int, v text, gone boolean, at timestamptz);
INSERT INTO log VALUES (1, 'a', false, mar(1)), (1, 'c', false, mar(8)), (NULL, 'n', false, mar(2));
CREATE TABLE h (sk int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, LIKE log,
                valid_from timestamptz, valid_to timestamptz);
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'gone', check_cols => 'v');
CALL scd2.merge('h');

-- The facts have a column "v" of their own, and "at" uses the name of one of the target's.
CREATE TABLE sales (sk int, buyer bigint, buyer_sk int REFERENCES h ON DELETE CASCADE, v text);
COMMENT ON CONSTRAINT sales_buyer_sk_fkey ON sales IS 'kept';
INSERT INTO sales VALUES (2, 1), (6, 1), (9, 1), (4, 2), (3, NULL), (NULL, 1);
CREATE FUNCTION sold() RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(concat(sk, ':', buyer_sk, v), ' ' ORDER BY sk) FROM sales
$$;
CALL scd2.link('sales', 'h', key => 'buyer', at => 'mar(sk)', columns => 'buyer_sk = sk, v');
SELECT sold();
SELECT * FROM scd2.links WHERE target = 'h'::regclass;
SELECT pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint WHERE conrelid = 'sales'::regclass;
CREATE INDEX ON sales (buyer);

-- A split, a key that becomes known, a fusion that deletes a version, and a gap.
INSERT INTO log VALUES (1, 'b', false, mar(5)), (2, 'z', false, mar(3));
SELECT FROM scd2.apply('h');
SELECT sold();
UPDATE log SET v = 'a' WHERE v = 'b';
INSERT INTO log VALUES (1, NULL, true, mar(8, 12));
SELECT FROM scd2.apply('h');
SELECT sold();

-- New facts wait for a look-up, or for a run that writes their key. Right ones are not written.
INSERT INTO sales VALUES (7, 2), (10, 2), (11, NULL);
INSERT INTO log VALUES (3, 'y', false, mar(1));
SELECT FROM scd2.apply('h');
SELECT * FROM scd2.verify('h');
CALL scd2.look_up('sales', 'sales.sk < 10 -- a comment');
SELECT sold();
CALL scd2.look_up('sales');
SELECT row_versions('sales') AS before \gset
CALL scd2.look_up('sales');
CALL scd2.link('sales', 'h', key => 'buyer', at => 'mar(sk)', columns => 'buyer_sk = sk, v');
SELECT FROM scd2.apply('h', full_refresh => true);
SELECT sold(), row_versions('sales') = :'before' AS untouched, (SELECT count(*) FROM scd2.verify('h')) AS problems;

-- An audit leaves wrong facts aside. One that fails takes the facts back, and its evidence has no links.
INSERT INTO sales VALUES (12, 3);
INSERT INTO log VALUES (2, 'x', false, mar(9));
SELECT status FROM scd2.audit('h', checks => ARRAY['SELECT FROM sales WHERE v = ''x''']) \gset
SELECT :'status', sold(), (SELECT count(*) FROM scd2.links WHERE facts = 'sales'::regclass);
DELETE FROM log WHERE v = 'x';
SELECT status FROM scd2.audit('h');
DELETE FROM sales WHERE sk = 12;
ALTER TABLE h ALTER sk RESTART 20;

-- Links outlast a new definition, and follow a rename of the key and of a linked column.
ALTER TABLE log RENAME v TO w;
CALL scd2.rename_column('h', 'v', 'w');
ALTER TABLE log RENAME id TO person;
CALL scd2.rename_column('h', 'id', 'person');
SELECT FROM scd2.set_option('h', 'overwrite_cols', NULL);
UPDATE log SET w = 'Z' WHERE w = 'z';
SELECT FROM scd2.apply('h');
SELECT sold(), key, columns FROM scd2.links WHERE target = 'h'::regclass;

-- Erasing reaches the copies in the facts.
CALL scd2.erase('h', 'person IS NULL', columns => 'w', force => true);
CALL scd2.erase('h', 'person = 2', force => true);
DELETE FROM log WHERE person IS DISTINCT FROM 1;
SELECT sold();

-- Facts that are dropped, and built again.
DROP TABLE sales;
INSERT INTO log VALUES (1, 'd', false, mar(10));
SELECT FROM scd2.apply('h', mar(10), mar(11));
SELECT facts, facts_name, (SELECT count(*) FROM scd2.verify('h')) AS problems FROM scd2.links
WHERE target = 'h'::regclass;
CREATE TABLE sales (sk int, buyer int, buyer_sk int NOT NULL, v varchar(1));
INSERT INTO sales VALUES (2, 1, 0), (11, 1, 0);
CALL scd2.look_up('sales');
SELECT sold();

-- What the facts cannot take stops the run.
INSERT INTO log VALUES (1, 'long', false, mar(11));
SELECT refused($$CALL scd2.merge('h', mar(11), mar(12))$$);
UPDATE log SET gone = true WHERE w = 'long';
SELECT refused($$CALL scd2.merge('h', mar(11), mar(12))$$);
CALL scd2.link('sales', 'h', 'buyer', 'mar(sk)', 'buyer_sk = sk, v = w', unknown => '-1');
CREATE RULE frozen AS ON UPDATE TO sales DO INSTEAD NOTHING;
SELECT refused($$CALL scd2.merge('h', mar(11), mar(12))$$);
DROP RULE frozen ON sales;
ALTER TABLE sales RENAME v TO label;
SELECT refused($$CALL scd2.merge('h', mar(11), mar(12))$$);
SELECT problem, detail FROM scd2.verify('h');
ALTER TABLE sales RENAME label TO v;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT refused($$CALL scd2.merge('h', mar(11), mar(12))$$), refused($$CALL scd2.look_up('sales')$$) ~ '^25000';
COMMIT;
SELECT FROM scd2.apply('h', mar(11), mar(12));
SELECT sold();

-- Bad input changes nothing.
CREATE VIEW no_table AS TABLE sales;
ALTER TABLE sales ADD other int, ADD day date;
SELECT refused(format('CALL scd2.link(%s)', arguments)) FROM unnest(ARRAY[
    $$'sales', 'h'$$,
    $$'no_table', 'h', 'buyer', 'day', 'other = sk'$$,
    $$'sales', 'log', 'buyer', 'day', 'other = sk'$$,
    $$'sales', 'h', NULL, 'day', 'other = sk'$$,
    $$'sales', 'h', 'buyer, sk', 'day', 'other = sk'$$,
    $$'sales', 'h', 'day', 'day', 'other = sk'$$,
    $$'sales', 'h', 'buyer', 'sk', 'other = sk'$$,
    $$'sales', 'h', 'buyer', 'valid_from', 'other = sk'$$,
    $$'sales', 'h', 'buyer', 'day) OR (true', 'other = sk'$$,
    $$'sales', 'h', 'buyer', 'day', 'other'$$,
    $$'sales', 'h', 'buyer', 'day', 'other = sk = sk'$$,
    $$'sales', 'h', 'buyer', 'day', 'other = sk, other = person'$$,
    $$'sales', 'h', 'buyer', 'day', 'sk'$$,
    $$'sales', 'h', 'buyer_sk', 'day', 'other = sk'$$,
    $$'sales', 'h', 'buyer', 'day', 'other = sk', 'none'$$]) arguments;
SELECT refused(command) FROM unnest(ARRAY[
    $$CALL scd2.look_up('log')$$, $$CALL scd2.look_up(NULL)$$, $$CALL scd2.look_up('sales', 'person = 1')$$,
    $$CALL scd2.unlink('log')$$, $$CALL scd2.unlink('sales', 'other')$$]) command;
SELECT columns, unknown FROM scd2.links WHERE target = 'h'::regclass;

-- A link replaces those of its columns. They also end with unlink, with forget and with their target.
CREATE VIEW kept AS SELECT string_agg(columns, '; ' ORDER BY columns) FROM scd2.links WHERE facts_name = 'links.sales';
CALL scd2.link('sales', 'h', 'buyer', 'day', 'other = sk');
CALL scd2.link('sales', 'h', 'buyer', 'mar(sk)', 'v = w');
TABLE kept;
CALL scd2.unlink('sales'::regclass, 'Other');
TABLE kept;
ALTER TABLE sales RENAME TO away;
CALL scd2.unlink('sales');
ALTER TABLE away RENAME TO sales;
TABLE kept;
SET client_min_messages = warning;
CALL scd2.link('sales', 'h', 'buyer', 'mar(sk)', 'v = w');
SELECT scd2.forget('h');
SELECT FROM scd2.define('h', source => 'log', key => 'person', updated_at => 'at', deleted_when => 'gone');
TABLE kept;
CALL scd2.link('sales', 'h', 'buyer', 'mar(sk)', 'v = w');
DROP TABLE h;
TABLE kept;
SELECT sold();

-- A first load, by the bulk path. The keys differ in type and collation, and the facts are their own source.
CREATE TABLE visits ("Who" varchar(9) COLLATE "C", day date, town text, "Since" date);
INSERT INTO visits
VALUES ('o''x', '2025-03-01', 'Oslo'), ('o''x', '2025-03-05', 'Oslo'), ('NULL', '2025-03-02', 'Rome');
SELECT FROM scd2.define('towns', source_query => 'SELECT "Who"::text COLLATE "POSIX", day, town FROM visits',
                        key => '"Who"', updated_at => 'day', check_cols => 'town');
CALL scd2.link('visits', 'towns', at => 'day', columns => '"Since" = valid_from');
SELECT FROM scd2.apply('towns');
INSERT INTO visits VALUES ('o''x', '2025-03-03', 'Lima'), ('NULL', '2025-03-01', 'Rome');
SELECT FROM scd2.apply('towns');
SELECT * FROM visits ORDER BY 1, 2;

-- A definition that rewrites rows.
ALTER TABLE visits ADD seen text;
CALL scd2.link('visits', 'towns', at => 'day', columns => 'seen = town');
SELECT FROM scd2.define('towns', source_query => 'SELECT "Who"::text COLLATE "POSIX", day, town FROM visits',
                        key => '"Who"', updated_at => 'day', overwrite_cols => 'town', force => true);
SELECT string_agg(seen, ' ' ORDER BY "Who", day) FROM visits;
DROP TABLE towns;
