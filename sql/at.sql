-- <target>_at, which scd2.create_views makes.
\a\t
CALL begin_test('at');
SET client_min_messages = warning;
CREATE FUNCTION signatures(name text) RETURNS text STABLE
RETURN (SELECT string_agg(pg_get_function_arguments(oid), '; ' ORDER BY pg_get_function_arguments(oid) COLLATE "C")
        FROM pg_proc WHERE proname = name AND pronamespace = 'at'::regnamespace);
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'b', mar(3)), (2, 'x', mar(1)), (2, NULL, mar(2)), (2, 'y', mar(4)),
                       (NULL, 'n', mar(2));
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v',
                                            deleted_when => 'v IS NULL', time_zone => 'America/Lima'));
SELECT scd2.create_views('h');
SELECT signatures('h_at');

-- A version holds from its start up to, but not at, its end. NULL finds NULL, and no instant finds nothing.
CREATE VIEW answers AS
SELECT k, string_agg(coalesce(x.v, '-'), '' ORDER BY t) AS versions
FROM unnest('{1,2,3,NULL}'::int[]) k
CROSS JOIN unnest(ARRAY['-infinity', mar(1), mar(2), mar(3), mar(4), mar(30), 'infinity', NULL]) t
LEFT JOIN h_at(k, t) x ON true GROUP BY k ORDER BY k;
TABLE answers;

-- A value without a zone is read in the definition's, whatever the session's is.
SELECT (SELECT v FROM h_at(1, timestamp '2025-03-02 18:59')), (SELECT v FROM h_at(1, timestamp '2025-03-02 19:00')),
       (SELECT v FROM h_at('1', '2025-03-02 19:00')), (SELECT v FROM h_at(1, '2025-03-02 19:00Z')),
       (SELECT v FROM h_at(1, date '2025-03-03'));

-- It follows a new column, a rename and a new form under a view of the user's, and a second call does no harm.
ALTER TABLE log ADD w int DEFAULT 7;
CALL scd2.merge('h', mar(1), mar(9));
ALTER TABLE log RENAME id TO "No";
CALL scd2.rename_column('h', 'id', '"No"');
SELECT scd2.set_option('h', 'valid_to_current', '9999-12-31'::text);
SELECT scd2.set_option('h', 'valid_to_offset', '1 hour'::text, force => true);
SELECT scd2.set_option('h', 'column_names', '{"valid_from": "since"}'::text, force => true);
SELECT "No", w FROM h_at(1, mar(9));
TABLE answers;
SELECT scd2.create_views('h');

-- A wider key changes the arguments, which a view is in the way of. The function keeps its privileges and comment.
REVOKE ALL ON FUNCTION h_at(bigint, date) FROM PUBLIC;
COMMENT ON FUNCTION h_at(bigint, date) IS 'mine';
ALTER TABLE log ALTER "No" TYPE numeric;
INSERT INTO log VALUES (1.5, 'half', mar(5));
SELECT refused($$CALL scd2.merge('h', mar(5), mar(6))$$);
DROP VIEW answers;
CALL scd2.merge('h', mar(5), mar(6));
SELECT signatures('h_at');
SELECT v, has_function_privilege('public', f, 'EXECUTE'), obj_description(f)
FROM h_at(1.5, date '2025-03-09'), to_regprocedure('h_at(numeric, date)') f;

-- Under a new key, even of the same type, what calls it would seek the wrong values.
CREATE TABLE pairs AS SELECT 1 AS a, 2 AS b, 'v' AS v, mar(1) AS at;
SELECT inserted FROM scd2.apply(scd2.define('pair', source => 'pairs', key => 'a, b', updated_at => 'at'));
SELECT scd2.create_views('pair');
CREATE VIEW caller AS SELECT v FROM pair_at(1, 2, mar(2));
SET client_min_messages = error;
SELECT refused($$SELECT scd2.set_option('pair', 'key', 'b, a'::text, force => true)$$);
SELECT scd2.set_option('h', 'key', '"No", w'::text, force => true);
SET client_min_messages = warning;
SELECT signatures('h_at');
SELECT v FROM h_at(1, 7, mar(9));

-- A key of many columns, with NULL in any of them.
CREATE TABLE wide_log AS
SELECT nullif(n & 1, 0) AS a, nullif(n & 2, 0)::char(3) AS b, CASE WHEN n & 4 > 0 THEN ARRAY[4] END AS c,
       nullif(n & 8, 0)::numeric AS d, CASE WHEN n & 16 > 0 THEN mar(1) END AS e, n + 100 * day AS v, mar(day) AS at
FROM generate_series(0, 31) n, generate_series(1, 3) day;
SELECT inserted FROM scd2.apply(scd2.define('wide', source => 'wide_log', key => 'a, b, c, d, e', updated_at => 'at'));
SELECT scd2.create_views('wide');
SELECT count(*), bool_and(x.v = f.v) FROM wide_log f, wide_at(f.a, f.b, f.c, f.d, f.e, f.at + '1 hour') x;
SELECT scd2.create_timeline('wide_line', 'wide one, wide other', 'one.v, other.v AS w');
SELECT count(*), bool_and(v = w) FROM wide_line;

-- dbt gives a revived key its old start again, and may leave a row that ends as it begins.
CREATE TABLE state (id int, v text, at timestamptz);
SELECT inserted FROM scd2.apply(scd2.define('snap', source => 'state', key => 'id', updated_at => 'at',
                                            strategy => 'timestamp', layout => 'dbt'));
INSERT INTO snap (id, v, dbt_valid_from, dbt_valid_to)
VALUES (1, 'ended', mar(1), mar(2)), (1, 'revived', mar(1), NULL), (1, 'ended', mar(1), mar(3)),
       (1, 'empty', mar(4), mar(4));
SELECT scd2.create_views('snap');
SELECT v FROM snap_at(1, mar(5));

-- A function of the user's with that name stays as it is, and so does one that its owner has edited.
CREATE TABLE tiny AS SELECT 1 AS id, 'a' AS v, mar(1) AS at;
SELECT inserted FROM scd2.apply(scd2.define('own', source => 'tiny', key => 'id', updated_at => 'at'));
CREATE FUNCTION own_at(bigint, timestamptz) RETURNS SETOF own LANGUAGE sql AS 'SELECT * FROM own LIMIT 0';
SELECT scd2.create_views('own');
SELECT signatures('own_at'), (SELECT count(*) FROM own_at(1, mar(2))), (SELECT count(*) FROM own_current);
DROP FUNCTION own_at;
SELECT scd2.create_views('own');
SELECT replace(pg_get_functiondef('own_at(bigint, timestamptz)'::regprocedure), E'\nLIMIT',
               E' AND (v <> ''a'')\nLIMIT') AS edited \gset
:edited;
SELECT scd2.set_option('own', 'valid_to_current', 'infinity'::text);
SELECT (SELECT count(*) FROM own_at(1, mar(2))), (SELECT count(*) FROM own_at(1, date '2025-03-02'));
