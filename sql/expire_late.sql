-- What scd2.expire has dropped stays gone, and it settles no time for which rows are waiting.
\a\t
SET client_min_messages = warning;
CALL begin_test('expire_late');
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (2, 'x', mar(1)), (2, 'y', mar(2)), (2, 'z', mar(9));
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at'));

-- Key 1 would stay at "a" for good. A new row after the limit is no obstacle.
INSERT INTO log VALUES (1, 'b', mar(3));
SELECT refused($$CALL scd2.expire('h', mar(5))$$);
CALL scd2.merge('h');
INSERT INTO log VALUES (1, 'c', mar(10));
CALL scd2.expire('h', mar(5));
CALL scd2.merge('h');
SELECT history('h');

-- A row that comes afterwards cannot be merged, and a catch-up says so. Trimming does not hide it.
BEGIN;
CALL scd2.expire('h', mar(6));
INSERT INTO log VALUES (3, 'late', mar(2));
SELECT refused($$CALL scd2.merge('h')$$);
SAVEPOINT refused;
UPDATE log SET at = mar(6) WHERE id = 3;
CALL scd2.merge('h');
SELECT history('h');
ROLLBACK TO refused;
CALL scd2.merge('h', force => true);
CALL scd2.merge('h');
DELETE FROM log WHERE at < mar(2);
CALL scd2.merge('h');
DELETE FROM log WHERE at < mar(6);
INSERT INTO log VALUES (4, 'late', mar(1));
SELECT refused($$CALL scd2.merge('h')$$) ~ 'has expired';
SELECT scd2.set_option('h', 'lookback', '1 day');
CALL scd2.merge('h');
ROLLBACK;

-- expire does not wait for a row that catch-ups leave out on purpose, or a source that is gone.
CREATE TABLE other AS TABLE log;
SELECT inserted FROM scd2.apply(scd2.define('begun', source => 'other', key => 'id', updated_at => 'at',
                                            begin_at => '2025-03-02'));
CALL scd2.expire('begun', mar(4));
DROP TABLE other;
CALL scd2.expire('begun', mar(9));
SELECT history('begun');

-- The limit outlives the definition, as a line of the table's comment.
COMMENT ON TABLE h IS 'Members.';
SELECT scd2.forget('h');
SELECT obj_description('h'::regclass, 'pg_class');
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at');
SELECT obj_description(target, 'pg_class'), expired_before FROM scd2.status WHERE target = 'h'::regclass;
CALL scd2.merge('h', full_refresh => true);
SELECT history('h');

-- Its owner can take it out.
SELECT scd2.forget('h');
COMMENT ON TABLE h IS NULL;
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at'),
                                full_refresh => true);
