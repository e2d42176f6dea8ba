-- A source time after the year 9999 is refused.
CALL begin_test('far_times');
SET client_min_messages = warning;

CREATE TABLE feed (id int, v text, ms bigint);
INSERT INTO feed VALUES (1, 'a', 1740787200000);
SELECT scd2.define('h', source => 'feed', key => 'id', updated_at => 'to_timestamp(ms)');
SELECT scd2.define('present', source => 'feed', key => 'id', updated_at => 'to_timestamp(ms)', strategy => 'timestamp');
SELECT refused($$CALL scd2.merge('h')$$);
SELECT refused($$CALL scd2.merge('present')$$);
SELECT refused($$SELECT scd2.batches('h')$$);
SELECT scd2.set_option('h', 'updated_at', 'to_timestamp(ms / 1000.0)');
CALL scd2.merge('h');
SELECT history('h');

-- So do a catch-up, and a range that has the row. The year's last instant is allowed.
CREATE FUNCTION message(statement text) RETURNS text RETURN split_part(refused(statement), E'\n', 1);
CREATE TABLE log (id int, v text, at timestamp);
INSERT INTO log VALUES (1, 'a', '2025-03-01'), (2, 'm', '9999-12-31 23:59:59.999999');
SELECT scd2.define('l', source => 'log', key => 'id', updated_at => 'at');
SELECT scd2.define('days', source => 'log', key => 'id', updated_at => 'at::date', strategy => 'dumps');
SELECT inserted FROM scd2.apply('l');
INSERT INTO log VALUES (3, 'x', '10000-01-01');
SELECT message($$CALL scd2.merge('l')$$);
SELECT message($$CALL scd2.merge('l', '2025-03-01', '20000-01-01')$$);
SELECT message($$CALL scd2.merge('days')$$);
SELECT rows_read FROM scd2.apply('l', '2025-03-01', '2025-04-01');

-- The end of a period may lie anywhere.
CREATE TABLE terms (id int, v text, starts timestamptz, ends timestamptz);
SELECT scd2.define('p', source => 'terms', key => 'id', updated_at => 'starts', valid_until => 'ends',
                   valid_to_current => '20000-01-01');
INSERT INTO terms VALUES (1, 'a', mar(1), 'infinity'), (2, 'm', mar(1), '10000-01-01'), (3, 'x', mar(1), '30000-01-01');
CALL scd2.merge('p');
SELECT history('p');
INSERT INTO terms VALUES (4, 'y', '10000-01-01', NULL);
SELECT message($$CALL scd2.merge('p')$$);
