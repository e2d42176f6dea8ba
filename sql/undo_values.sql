-- Undo gives back the very values, whatever has happened to settings and types since the run.
\a\t
CALL begin_test('undo_values');
SET client_min_messages = warning;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'a "b"');
CREATE TYPE pair AS (m mood, n int);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE log (id int, at timestamptz, b boolean, i2 smallint, i8 bigint, f4 real, f8 float8, d date, t time,
                  ts timestamp, u uuid, bytes bytea,
                  c char(4), vc varchar(3), long text, n numeric(5, 2), j jsonb, x xml, span interval, spans interval[],
                  p positive, m mood, ms mood[], pr pair);
INSERT INTO log VALUES
    (1, mar(1), true, -32768, -9223372036854775808, 0.1, '-0', '0044-03-15 BC', '24:00', '-infinity', md5('u')::uuid,
     '\x00ff', 'a', 'é',
     (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 9000) i), 1.50, '{"a": [1.0]}', 'text <b/>',
     '-1 day -02:00', '{"-1 day +02:00"}', 1, 'sad', '[2:3]={sad,NULL}', '(fine,1)'),
    (2, mar(1), false, 1, 1, 'NaN', 5e-324, 'infinity', '00:00:00.000001', '2025-01-02 03:04:05', NULL, '', '', '',
     repeat('x', 253), 'NaN', 'null', '<a/>', '-1 year', '{}', NULL, 'a "b"', '{{fine},{"a \"b\""}}', NULL);
INSERT INTO log (id, at, long) VALUES (NULL, mar(1), repeat('x', 252));
CREATE FUNCTION define() RETURNS regclass
RETURN scd2.define('h', source => 'log', key => 'id', updated_at => 'at', grain => 'day', keep_undo => 2);
SELECT inserted FROM scd2.apply(define());
CREATE TABLE before AS TABLE h;
CREATE FUNCTION undone() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    CALL scd2.undo('h'); RETURN differences('TABLE h', 'TABLE before');
END $$;
CREATE PROCEDURE alter_both(change text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE h %1$s; ALTER TABLE before %1$s', change);
END $$;

-- The run deletes one key, and replaces the others' values.
DELETE FROM log;
INSERT INTO log (id, at, i2, x, span) VALUES (2, mar(1, 6), 2, 'a <b/>', '-3 days -04:00'),
                                             (NULL, mar(1, 6), 3, NULL, NULL);
SET IntervalStyle = 'sql_standard';
SET DateStyle = 'SQL, DMY';
SELECT define();
SELECT updated, deleted FROM scd2.apply('h', mar(1), mar(2), prune => true, force => true);
SET IntervalStyle = 'postgres';
SET DateStyle = 'ISO, YMD';

-- Other settings, in the session and in the definition.
BEGIN;
SET LOCAL DateStyle = 'German, MDY';
SELECT define();
SET LOCAL xmloption = document;
SELECT undone();
SHOW xmloption;
ROLLBACK;

-- Wider columns.
BEGIN;
CALL alter_both('ALTER i2 TYPE numeric, ALTER f4 TYPE float8, ALTER d TYPE timestamp, ALTER c TYPE text,
                 ALTER vc TYPE text, ALTER n TYPE numeric(9, 4), ADD extra int');
SELECT undone();
ROLLBACK;

-- Renamed labels, even if they swap.
BEGIN;
ALTER TYPE mood RENAME VALUE 'sad' TO 'down';
ALTER TYPE mood RENAME VALUE 'a "b"' TO 'sad';
SELECT undone();
ROLLBACK;

-- Other types. The journal lets go of the old ones when it follows.
BEGIN;
CREATE TYPE new_mood AS ENUM ('fine', 'a "b"', 'sad');
ALTER TABLE log DROP m, DROP ms, DROP pr;
CALL alter_both('ALTER m TYPE new_mood USING m::text::new_mood, ALTER ms TYPE text[], ALTER pr TYPE text');
SELECT undone();
DROP TYPE pair, mood;
ROLLBACK;

-- A value that no longer fits is named.
SELECT refused($$ALTER TABLE h ALTER i8 TYPE int; CALL scd2.undo('h')$$);
SELECT undone();

-- Many changes come back in order. Only the latest runs stay.
CREATE TABLE many AS
SELECT id, repeat(md5(id::text), 9) AS v, mar(day) AS at FROM generate_series(1, 600) id, generate_series(1, 4) day;
SELECT scd2.define('big', source => 'many', key => 'id', updated_at => 'at', keep_undo => 2);
SELECT inserted FROM scd2.apply('big', mar(1), mar(3));
CREATE TABLE first AS TABLE big;
SELECT inserted FROM generate_series(3, 4) day, scd2.apply('big', mar(day), mar(day + 1));
SELECT scd2_action, count(*) FROM big__journal WHERE scd2_run > 0 GROUP BY 1 ORDER BY 1;
CALL scd2.undo('big');
CALL scd2.undo('big');
SELECT differences('TABLE big', 'TABLE first');
