-- A target without a zone, whose source's times have one. In Berlin, the hour from 02:00 on 27 October 2024 came at
-- 00:00 UTC and again at 01:00.
\a\t
CALL begin_test('reordered_hour');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, at timestamp, until timestamp);
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', time_zone => 'Europe/Berlin');
SELECT scd2.define('p', source => 'log', key => 'id', strategy => 'periods', updated_at => 'at',
                   valid_until => 'until', prune => true, time_zone => 'Europe/Berlin');
ALTER TABLE log ALTER at TYPE timestamptz, ALTER until TYPE timestamptz;
ALTER TABLE h ALTER at TYPE timestamptz, ALTER until TYPE timestamptz;

-- Rows of that hour pass while each key's stay in order.
INSERT INTO log VALUES (1, 'a', '2024-10-27 00:50Z'), (2, 'a', '2024-10-27 00:10Z'), (2, 'b', '2024-10-27 01:20Z');
CALL scd2.merge('h');
CALL scd2.merge('p');

INSERT INTO log VALUES (1, 'b', '2024-10-27 01:10Z');
SELECT refused($$CALL scd2.merge('h')$$);
SELECT left(refused($$CALL scd2.merge('p')$$), 70);
SELECT refused($$CALL scd2.merge('h', '2024-10-28', '2024-10-29')$$);

-- The earlier row may have left the source.
BEGIN;
DELETE FROM log WHERE v = 'a';
SELECT left(refused($$CALL scd2.merge('h')$$), 70);
ROLLBACK;

-- force settles it.
CALL scd2.merge('p', force => true);
SELECT refused($$CALL scd2.merge('p')$$);
