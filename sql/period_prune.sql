-- What becomes of stored periods that the source no longer has.
\a\t
SET client_min_messages = warning;
CALL begin_test('period_prune');
CREATE FUNCTION merge(target text, more text DEFAULT '') RETURNS text
RETURN refused(format('CALL scd2.merge(%L %s)', target, more));
CREATE FUNCTION prune_of(tab regclass) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', options ->> 'prune', scd2_engine.origin_of(options, 'prune'))
    FROM scd2.targets WHERE target = tab
$$;
CREATE TABLE contracts (id int, v text, starts timestamptz, ends timestamptz);
INSERT INTO contracts VALUES (1, 'a', mar(1), mar(5)), (1, 'b', mar(5), NULL), (NULL, 'c', mar(2), NULL),
                             (3, 'd', mar(3), NULL);
SELECT scd2.define('h', source => 'contracts', key => 'id', strategy => 'periods', updated_at => 'starts',
                   valid_until => 'ends');
SELECT merge('h'), prune_of('h');

-- No choice is needed while the source has each key from its first version on.
UPDATE contracts SET starts = mar(2), ends = mar(9) WHERE id = 3;
SELECT merge('h');

-- A key that has left, a first period that is gone, begins later or has become empty, and an empty source.
CREATE FUNCTION after(change text, more text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE change;
    result := split_part(merge('h', more), E'\n', 1);
    IF result = 'NOT REFUSED' THEN
        result := (SELECT string_agg(line, '; ') FROM history('h') line);
    END IF;
    RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
    RETURN result;
END $$;
SELECT after(change)
FROM unnest(ARRAY['DELETE FROM contracts WHERE id IS NULL', $$DELETE FROM contracts WHERE v = 'a'$$,
                  'UPDATE contracts SET starts = mar(4) WHERE id = 3',
                  'UPDATE contracts SET ends = starts WHERE id = 3', 'DELETE FROM contracts']) change;

-- The argument chooses for one run, and a key_filter asks only about its keys.
DELETE FROM contracts WHERE v IN ('a', 'c');
SELECT after('SELECT', more) FROM unnest(ARRAY[', prune => true', ', prune => false', ', force => true',
                                               $$, key_filter => 'id = 3'$$, $$, key_filter => 'id IS NULL'$$]) more;
SELECT count(*) FROM scd2.diff(NULL::h);
SELECT merge('h');

-- The option chooses for good.
SELECT after($$SELECT scd2.set_option('h', 'prune', false)$$);
SELECT after($$SELECT scd2.set_option('h', 'prune', true)$$);

-- Time that has expired in the target is not missed.
INSERT INTO contracts VALUES (NULL, 'c', mar(6), NULL);
CALL scd2.expire('h', mar(6));
SELECT merge('h');
SELECT history('h');

-- A stored timeline follows a correction by itself.
CREATE TABLE cities (id int, city text, at timestamptz);
CREATE TABLE tiers (id int, tier text, at timestamptz);
INSERT INTO cities VALUES (1, 'A', mar(1)), (1, 'B', mar(4)), (1, 'C', mar(20)), (2, 'X', mar(1)), (3, 'Y', mar(15));
INSERT INTO tiers VALUES (1, 'p', mar(1)), (1, 'q', mar(6)), (1, 'r', mar(12)), (2, 'p', mar(1)), (3, 'p', mar(15));
SELECT inserted FROM scd2.apply(scd2.define('city_h', source => 'cities', key => 'id', updated_at => 'at'));
SELECT inserted FROM scd2.apply(scd2.define('tier_h', source => 'tiers', key => 'id', updated_at => 'at'));
SELECT scd2.create_timeline('line', 'city_h, tier_h', 'concat(city, tier) AS v', '{"tier_h": "city_h.id"}');
\set timeline 'source => ''line'', key => ''id'', strategy => ''periods'', updated_at => ''valid_from'''
SELECT scd2.define('stored', :timeline, valid_until => 'valid_to');
SELECT prune_of('stored'), merge('stored');
DELETE FROM cities WHERE id = 2;
CALL scd2.merge('city_h', mar(1), mar(2), prune => true);
SELECT merge('stored');
SELECT history('stored');

-- It keeps the time that has expired in any of its histories, and follows them after that.
CALL scd2.expire('city_h', mar(5));
CALL scd2.expire('tier_h', mar(8));
INSERT INTO tiers VALUES (1, 's', mar(25));
CALL scd2.merge('tier_h');
SELECT history('line');
SELECT merge('stored'), merge('stored', ', full_refresh => true');
SELECT history('stored');
SELECT count(*) FROM scd2.verify('stored', against_source => true);

-- A first load takes all that there is, and the argument spares nothing.
SELECT scd2.define('later', :timeline, valid_until => 'valid_to');
SELECT merge('later'), merge('stored', ', prune => true');
SELECT differences('TABLE later', 'TABLE line'), differences('TABLE stored', 'TABLE line');

-- The inference outlasts other changes, and yields to the user. It is not made anew for a target that has rows.
SELECT scd2.set_option('stored', 'on_tie', 'pick'), prune_of('stored');
SELECT scd2.set_option('stored', 'prune', false), prune_of('stored');
SELECT scd2.set_option('stored', 'prune', NULL), prune_of('stored');
CREATE TABLE plain AS TABLE line;
SELECT scd2.set_option('stored', 'source', 'plain'), prune_of('stored');
