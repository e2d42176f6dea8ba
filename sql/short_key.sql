-- A table is not adopted under a key that lacks a column, since runs would chain strangers' versions together.
\a\t
SET client_min_messages = warning;
CALL begin_test('short_key');
CREATE TABLE log (shop int, id int, v text, at timestamptz);
CREATE TABLE h AS
SELECT shop, id, 'a' AS v, mar(shop) AS at, mar(shop) AS valid_from, NULL::timestamptz AS valid_to
FROM generate_series(1, 2) shop, generate_series(1, 11) id;
CREATE TABLE forced AS TABLE h;
CREATE TABLE damaged AS TABLE h UNION ALL SELECT 1, id, 'a', mar(1), mar(1), NULL FROM generate_series(12, 22) id;

SELECT refused($$SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at')$$);
SELECT scd2.define('h', source => 'log', key => 'shop, id', updated_at => 'at');

-- force adopts it for a repair. Damage to half of the keys, or fewer, needs none.
SET client_min_messages = error;
SELECT scd2.define('forced', source => 'log', key => 'id', updated_at => 'at', force => true);
SELECT scd2.define('forced', source => 'log', key => 'id', updated_at => 'at');
SELECT scd2.define('damaged', source => 'log', key => 'id', updated_at => 'at');
