-- Runs on current state lose no version when the clock of a column without a zone goes back. In Berlin, the hour from
-- 02:00 on 27 October 2024 came at 00:00 UTC and again at 01:00.
\a\t
SET client_min_messages = warning;
CALL begin_test('repeated_hour');
CREATE TABLE s (id int, v text, at timestamp);
CREATE TABLE checked (id int, v text, at timestamp, valid_from timestamp, valid_to timestamp);
CREATE TABLE seconds (id int, v text, at timestamp, valid_from timestamp(0), valid_to timestamp(0));
SELECT scd2.define(name, source => 's', key => 'id', check_cols => 'v', time_zone => 'Europe/Berlin')
FROM unnest('{checked,seconds}'::text[]) name;
SELECT scd2.define(name, source => 's', key => 'id', strategy => 'timestamp', updated_at => 'at',
                   hard_deletes => deletes, time_zone => 'Europe/Berlin')
FROM (VALUES ('stamped', 'invalidate'), ('keeping', 'ignore')) targets (name, deletes);

-- Gives a key a value a minute before a run.
CREATE PROCEDURE change(key int, value text, utc text) LANGUAGE plpgsql AS $$
DECLARE
    run timestamptz := '2024-10-27 ' || utc || 'Z';
BEGIN
    DELETE FROM s WHERE id = key;
    INSERT INTO s SELECT key, value, (run - interval '1 min') AT TIME ZONE 'Europe/Berlin' WHERE value IS NOT NULL;
    PERFORM scd2.apply(target, as_of => run) FROM unnest('{checked,seconds,stamped,keeping}'::regclass[]) target;
END $$;
CREATE VIEW versions AS
SELECT name, id, string_agg(format('%s[%s,%s)', v, valid_from::time, valid_to::time), ' ' ORDER BY valid_from)
FROM (SELECT 'checked' AS name, * FROM checked UNION ALL SELECT 'seconds', * FROM seconds
      UNION ALL SELECT 'stamped', * FROM stamped UNION ALL SELECT 'keeping', * FROM keeping) targets
GROUP BY name, id ORDER BY name, id;

BEGIN;
CALL change(1, 'a', '00:10');
CALL change(2, 'x', '00:40');
CALL change(1, 'b', '00:50');
CALL change(1, 'c', '01:10');
CALL change(2, NULL, '01:15');
CALL change(1, 'd', '01:20');
CALL change(1, 'e', '02:10');
TABLE versions;
ROLLBACK;

-- A run that is alone in that time keeps its own.
BEGIN;
CALL change(1, 'a', '01:30');
TABLE versions;
ROLLBACK;

-- With no room left, the run waits for the hour to end.
CALL change(1, 'a', '00:59:59');
SELECT refused($$CALL change(1, 'b', '01:10')$$);
CALL change(1, 'b', '02:00');
SELECT count(*) FROM seconds;

-- Such a column would put the rows of a log in another order, if their times have a zone.
CREATE TABLE log (id int, v text, at timestamptz);
CREATE TABLE local (LIKE log, valid_from timestamp, valid_to timestamp);
CREATE FUNCTION try(zone text) RETURNS text
RETURN refused(format($$SELECT scd2.define('local', source => 'log', key => 'id', updated_at => 'at',
                                           time_zone => %L)$$, zone));
SELECT try('America/New_York');
SELECT try('UTC'), try('Asia/Tokyo');
