-- scd2.changes.
\a\t
CALL begin_test('changes');
CREATE TABLE log (id int, v text, w numeric, note text, gone boolean, at timestamptz);
INSERT INTO log VALUES (1, 'a', 1, 'x', false, mar(1)), (1, 'b', 1.0, 'y', false, mar(3)),
                       (1, 'a', 1, 'z', false, mar(5)),
                       (2, 'p', 1, NULL, false, mar(2)), (2, NULL, NULL, NULL, true, mar(4)),
                       (2, 'q', NULL, NULL, false, mar(6)),
                       (NULL, 'n', 1, NULL, false, mar(3)), (NULL, NULL, NULL, NULL, true, mar(5));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', check_cols => 'w, v', deleted_when => 'gone',
                   hard_deletes => 'new_record', valid_to_current => '9999-12-31');
CALL scd2.merge('h');
CREATE FUNCTION listed(arguments text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($q$
        SELECT format('%%s %%s %%s: %%s > %%s %%s', brief(changed_at), action,
                      coalesce((old_version).id, (new_version).id), (old_version).v, (new_version).v, changed)
        FROM scd2.changes(%s) ORDER BY changed_at, action$q$, arguments);
END $$;

-- Markers are hidden, and 1.0 equals 1. A range has its start, and not its end.
SELECT listed('NULL::h');
SELECT listed('NULL::h, mar(3), mar(5)');
SELECT listed('NULL::h, mar(3), mar(3)');
SELECT listed($$NULL::h, key_filter => 'source.id IS NULL -- the unknown one'$$);

-- In sum, a key that came back to its values, or came and went, has not changed.
SELECT listed('NULL::h, mar(2), mar(9), net => true');
SELECT listed('NULL::h, mar(3), mar(5), net => true');
SELECT listed('NULL::h, mar(4), net => true');

-- With no tracked columns, every row is a version, and those of * are compared.
SELECT inserted
FROM scd2.apply(scd2.define('every', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'gone'));
SELECT listed($$NULL::every, mar(2), key_filter => 'id = 1'$$);

-- A key is inserted when its event happened, however early its first version is made to begin.
SELECT inserted
FROM scd2.apply(scd2.define('early', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'gone',
                            first_valid_from => $$date '1900-01-01'$$, valid_to_offset => '1 ms',
                                            hard_deletes => 'new_record', flag_values => 'J,N', layout => 'dbt',
                                            strategy => 'log'));
SELECT listed('NULL::early, mar(2), mar(5)');

-- Values compare as in a run, whatever the search path. Columns may have the query's own names.
CREATE SCHEMA changes_types;
CREATE EXTENSION citext SCHEMA changes_types;
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE DOMAIN known_mood AS mood;
CREATE TABLE odd (id int, v int, source changes_types.citext, version json, "Ends" box, earlier known_mood,
                  starts json[], at date);
INSERT INTO odd VALUES (1, 1, 'a', '{}', '(0,0),(1,1)', 'low', '{1}', '2025-03-01'),
                       (1, 2, 'A', '{}', '(0,0),(1,1)', 'low', '{1}', '2025-03-02'),
                       (1, 2, 'b', '{ }', '(1,1),(2,2)', 'high', '{2}', '2025-03-03');
SELECT inserted FROM scd2.apply(scd2.define('line', source => 'odd', key => 'id', updated_at => 'at', check_cols => '*',
                                            time_zone => 'Asia/Tokyo'));
SELECT listed('NULL::changes.line');

-- A bound without a zone is read in the definition's, and is not widened to a day.
SELECT listed($$NULL::changes.line, '2025-03-02', date '2025-03-03'$$);
SELECT listed($$NULL::changes.line, '2025-03-02 00:00:01'$$);

-- A NULL in a key matches only NULL, and not zero or an empty array.
CREATE TABLE blanks AS
SELECT i, t, u, a, v, mar(v) AS at
FROM unnest('{0,NULL}'::int[]) i, unnest('{0,NULL}'::varchar[]) t, unnest(ARRAY[repeat('0', 32)::uuid, NULL]) u,
     (VALUES ('{}'::int[]), (NULL)) arrays (a), generate_series(1, 2) v;
SELECT inserted FROM scd2.apply(scd2.define('blank', source => 'blanks', key => 'i, t, u, a', updated_at => 'at'));
SELECT net, action, changed, count(*)
FROM (VALUES (false), (true)) ways (net), scd2.changes(NULL::blank, mar(2), net => net) GROUP BY 1, 2, 3 ORDER BY 1;

SELECT refused($$SELECT FROM scd2.changes(NULL::line)$$);
SELECT refused($$SELECT listed('NULL::log')$$);
SELECT refused($$SELECT listed('NULL::h, mar(2), mar(1)')$$);
SELECT refused(format('SELECT FROM scd2.changes(NULL::h, key_filter => %L)', key_filter))
FROM unnest(ARRAY['v = ''a''', 'id', '', 'true) OR (true', 'true; DROP TABLE log',
                  'true END IS NULL; SELECT CASE WHEN true THEN true', 'max(id) = 1']) key_filter;
DROP TABLE odd, changes.line;
DROP EXTENSION citext;
