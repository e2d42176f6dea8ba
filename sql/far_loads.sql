-- A loaded_at after the year 9999 is refused, since no mark could ever reach it.
\a\t
SET client_min_messages = warning;
CALL begin_test('far_loads');
CREATE TABLE feed (id int, v text, at timestamptz, ms bigint);
INSERT INTO feed VALUES (1, 'a', mar(1), 1740787200000);
SELECT scd2.define('h', source => 'feed', key => 'id', updated_at => 'at', loaded_at => 'to_timestamp(ms)');
SELECT refused($$CALL scd2.merge('h')$$);
SELECT scd2.set_option('h', 'loaded_at', 'to_timestamp(ms / 1000.0)');
CALL scd2.merge('h');
SELECT history('h');

-- So do a later catch-up, and a range that has the row. The year's last day, infinity and NULL are allowed.
CREATE TABLE log (id int, v text, at timestamptz, loaded date);
INSERT INTO log VALUES (1, 'a', mar(1), '9999-12-31'), (2, 'b', mar(1), 'infinity'), (3, 'c', mar(1), NULL);
SELECT inserted FROM scd2.apply(scd2.define('l', source => 'log', key => 'id', updated_at => 'at',
                                            loaded_at => 'loaded'));
INSERT INTO log VALUES (4, 'd', mar(5), '10000-01-01');
SELECT split_part(refused($$CALL scd2.merge('l')$$), E'\n', 1);
SELECT split_part(refused($$CALL scd2.merge('l', mar(5), mar(6))$$), E'\n', 1);
SELECT rows_read FROM scd2.apply('l', mar(1), mar(2));
