-- scd2.erase refuses a filter that looks like a slip, with force too.
\a\t
CALL begin_test('erase_filter');
CREATE TABLE log AS SELECT 'eu'::varchar AS shop, id, 'a' AS v, mar(1) AS at FROM generate_series(1, 12) id;
SELECT inserted FROM scd2.apply(scd2.define('"My h"', source => 'log', key => 'shop, id', updated_at => 'at'));
CREATE TABLE requests AS SELECT 2 AS person, 'eu' AS shop;
CREATE FUNCTION erased(key_filter text) RETURNS text
RETURN refused(format('CALL scd2.erase(''"My h"'', %L, force => true)', key_filter));

-- The table of requests has no "id", so these mean the key's own.
SELECT erased('id IN (SELECT id FROM requests)');
SELECT left(erased(key_filter), 18) FROM (VALUES
    ('id = 1 OR EXISTS (SELECT FROM requests r WHERE r.person = id)'),
    ('(shop, id) IN (SELECT shop, ID FROM requests)'),
    ('id = ANY (ARRAY(WITH r AS (SELECT (SELECT id) FROM requests) TABLE r))'),
    ('id IN (SELECT n FROM requests, LATERAL (VALUES (id + 0)) v (n))'),
    ('id = 3 AND shop = (SELECT shop)')) f (key_filter);

-- Every one of more than ten keys.
SELECT erased('id = id');
SELECT left(erased(key_filter), 33) FROM (VALUES ('1 = 1'), ('id IN (SELECT "My h".id FROM requests)')) f (key_filter);
SELECT left(refused($$CALL scd2.erase('"My h"', 'id > 0', 'v', true)$$), 33);
SELECT count(*), count(v) FROM "My h";

-- What is meant goes through: the subquery's own columns, the key by its target's name, and all of ten keys.
SELECT erased('(shop, id) IN (SELECT shop, person FROM requests)');
SELECT erased('EXISTS (SELECT FROM requests r WHERE r.person + 1 = "My h".id AND shop = "My h".shop)');
SELECT array_agg(id ORDER BY id) FROM "My h";
SELECT erased('id > 0');
CALL scd2.merge('"My h"');
SELECT erased(' TRUE ');

-- A key for which the filter is NULL is not spared, and not picked either.
INSERT INTO log VALUES ('eu', NULL, 'a', mar(1));
INSERT INTO log SELECT NULL, id, 'a', mar(1) FROM generate_series(1, 10) id;
SELECT inserted FROM scd2.apply('"My h"', full_refresh => true);
SELECT erased('id = id');
SELECT erased('id = 1 AND shop = shop');
SELECT erased('id < 4');
SELECT erased($$shop = 'eu'$$);
SELECT count(*), count(shop) FROM "My h";
