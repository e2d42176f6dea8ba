-- expire does not settle time that was never merged.
\a\t
SET client_min_messages = warning;
CALL begin_test('expire_holes');
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'b', mar(3)), (2, 'x', mar(3)), (3, 'y', mar(5)), (3, 'z', mar(9));
SELECT scd2.define(name, source => 'log', key => 'id', updated_at => 'at') FROM unnest('{h,forced}'::text[]) name;
SELECT sum((scd2.apply(target, mar(first), mar(last))).inserted)
FROM unnest('{h,forced}'::regclass[]) target, (VALUES (1, 2), (5, 6), (8, 10)) ranges (first, last);

-- Key 1 would stay at "a" for good, and key 2 would never come.
SELECT refused($$CALL scd2.expire('h', mar(9))$$);
SELECT history('h');

-- A hole after the limit is no obstacle. The hint's call fills the others, also one that has no rows.
CALL scd2.expire('h', mar(2));
CALL scd2.backfill('expire_holes.h', '2025-03-02 00:00:00+00', '2025-03-08 00:00:00+00', only_missing => true);
CALL scd2.expire('h', mar(9));
SELECT history('h');

-- force is needed once.
CALL scd2.expire('forced', mar(8), force => true);
CALL scd2.expire('forced', mar(9));
SELECT history('forced');

-- Catch-ups leave no hole, even if they skip days or find a row from before all others.
SELECT scd2.define('exact', source => 'log', key => 'id', updated_at => 'at');
SELECT scd2.define('marked', source => 'log', key => 'id', updated_at => 'at', lookback => '1 day');
SELECT count(scd2.apply(target)) FROM unnest('{exact,marked}'::regclass[]) target;
INSERT INTO log VALUES (4, 'm', '2024-01-01'), (4, 'n', mar(20));
SELECT count(scd2.apply(target)) FROM unnest('{exact,marked}'::regclass[]) target;
CALL scd2.expire('exact', mar(15));
CALL scd2.expire('marked', mar(15));
