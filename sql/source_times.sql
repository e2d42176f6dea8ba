-- An updated_at that has the name of valid_from, or is a constant.
\a\t
CALL begin_test('source_times');
SET client_min_messages = warning;

-- The column is not stored a second time.
CREATE TABLE log AS SELECT 1 AS id, 'v' || d AS v, mar(d) AS valid_from FROM generate_series(1, 5, 4) d;
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'valid_from');
CALL scd2.merge('h');
INSERT INTO log VALUES (1, 'late', mar(3));
CALL scd2.merge('h', mar(3), mar(4));
SELECT columns_of('h'), history('h');
SELECT count(*) FROM scd2.verify('h', against_source => true);
SELECT scd2.define('d', source => 'log', key => 'id', updated_at => 'valid_from', strategy => 'dumps');
CALL scd2.merge('d');
SELECT history('d');

-- Nor in a target that keeps only dates, where it still orders the rows of a day.
CREATE TABLE dated (id int, v text, valid_from date, valid_to date);
INSERT INTO log VALUES (1, 'noon', mar(3, 12));
SELECT scd2.define('dated', source => 'log', key => 'id', updated_at => 'valid_from');
CALL scd2.merge('dated');
SELECT history('dated');

-- Where valid_from may hold another time than the row's, the two need two names.
SELECT refused(format($$SELECT scd2.define('x', source => 'log', key => 'id', %s)$$, options))
FROM unnest(ARRAY[$$updated_at => 'valid_from', strategy => 'timestamp'$$,
                  $$updated_at => 'valid_from', first_valid_from => 'mar(0)'$$,
                  $$updated_at => 'valid_from + interval ''1 h'''$$]) options;

-- The source's column can be renamed, and the target's stays.
ALTER TABLE log RENAME valid_from TO at;
CALL scd2.rename_column('h', 'valid_from', 'at');
CALL scd2.merge('h', mar(1), mar(9));
SELECT columns_of('h'), history('h');

-- A quoted constant dates a whole load, and may change from one load to the next.
CREATE TABLE items (id int, v text);
CREATE FUNCTION load(target text, updated_at text, v text, strategy text, layout text DEFAULT 'plain')
RETURNS SETOF text LANGUAGE sql AS $$
    DELETE FROM items;
    INSERT INTO items VALUES (1, v);
    SELECT scd2.apply(scd2_engine.redefine(target, source => 'items', key => 'id', updated_at => updated_at,
                                           strategy => strategy, layout => layout, time_zone => 'Etc/GMT-2'));
    SELECT history(target, prefix => CASE layout WHEN 'dbt' THEN 'dbt_' ELSE '' END);
$$;
SELECT strategy, load('by_' || strategy, day, v, strategy)
FROM unnest(ARRAY['check', 'timestamp', 'log', 'dumps']) strategy,
     (VALUES ($$'2025-03-01 02:00'$$, 'a'), ($$ '2025-03-02 00:00Z' $$, 'b'),
             ($$CAST('2025-03-03 02:00' AS timestamp with time zone)$$, 'c')) loads (day, v);

-- dbt's times have no zone.
SELECT load('snapshot', $$'2025-03-01'$$, 'a', 'check', 'dbt');
SELECT load('snapshot', $$'2025-03-02 01:00+01'$$, 'b', 'check', 'dbt');
SELECT load('snapshot', NULL, 'b', 'check', 'dbt');
SELECT columns_of('snapshot');

SELECT refused($q$SELECT load('x', $$'soon'$$, 'a', 'check')$q$) ~ 'updated_at is not valid.*"soon"';
SELECT refused($q$SELECT load('by_log', 'mar(id)', 'a', 'log')$q$);
