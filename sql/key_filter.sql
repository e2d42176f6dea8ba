-- key_filter limits source and target alike.
\a\t
CALL begin_test('key_filter');
CREATE TABLE log (shop text, id int, v text, at timestamptz);
INSERT INTO log SELECT shop, id, 'a', mar(1) FROM unnest(ARRAY['n', NULL]) shop, generate_series(1, 2) id;
SELECT scd2.define('h', source => 'log', key => 'shop, id', updated_at => 'at');

-- It moves no mark, and covers no time.
CALL scd2.merge('h', key_filter => $$shop IS NULL OR id = 1 -- a comment$$);
SELECT status_of('h');
CALL scd2.merge('h');

UPDATE log SET v = 'b', at = mar(2) WHERE (shop, id) IS DISTINCT FROM ('n', 2);
CREATE TABLE chosen AS SELECT 1 AS id;
SELECT count(*) FROM scd2.diff(NULL::h, mar(1), mar(3), true, 'id IN (TABLE chosen)');
SELECT history($$scd2.snapshot_range(NULL::h, mar(1), mar(3), true, 'shop IS NULL')$$, key => '(shop, id)');
CALL scd2.merge('h', mar(1), mar(3), prune => true, key_filter => 'id IN (TABLE chosen)');
SELECT history('h', key => '(shop, id)');
CALL scd2.merge('h', full_refresh => true, force => true, key_filter => 'false');

SELECT refused(format($$CALL scd2.merge('h', key_filter => %L)$$, f))
FROM unnest(ARRAY[$$v = 'a'$$, 'valid_to IS NULL', 'id', 'id = 1) OR (true',
                  'true; SELECT 1', 'count(*) > 0', $$id = 'x'$$, '']) f;

-- A reference to the whole row would mean one thing in the source and another in the target.
SELECT refused($$CALL scd2.merge('h', prune => true, key_filter => 'source IS NOT NULL')$$);
