-- A value that the target's type would round or cut is refused. It is the value that counts, and not its type.
\a\t
SET client_min_messages = warning;
CALL begin_test('exact_values');
CREATE DOMAIN cents AS numeric(6, 2);
CREATE DOMAIN amounts AS cents[];

-- What a column of one type stores of a value of another, or why it does not.
CREATE FUNCTION stored(value text, given text, kept text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE s AS SELECT 1 AS id, %L::%s AS v', value, given);
    EXECUTE format('CREATE TABLE h (id int, v %s, valid_from timestamptz, valid_to timestamptz)', kept);
    PERFORM scd2.define('h', source => 's', key => 'id', strategy => 'check', on_schema_change => 'ignore');
    PERFORM scd2.apply('h');
    RAISE USING ERRCODE = 'UNDID', MESSAGE = (SELECT format('%L', v) FROM h);
EXCEPTION WHEN OTHERS THEN
    RETURN CASE SQLSTATE WHEN 'UNDID' THEN SQLERRM ELSE SQLSTATE || ': ' || SQLERRM END;
END $$;
SET lc_monetary = 'C';
SELECT stored(fits, given, kept), stored(does_not, given, kept)
FROM (VALUES ('numeric(8,2)', 'integer', '4.00', '4.49'),
             ('numeric', 'cents', 'NaN', '1.005'),
             ('numeric', 'numeric(3,1)', '99.90', '100'),
             ('integer', 'numeric(3,-2)', '1200', '1250'),
             ('bigint', 'smallint', '-32768', '32768'),
             ('float8', 'bigint', '1e15', '0.5'),
             ('float8', 'real', 'Infinity', '0.1'),
             ('float8', 'real', '0.5', '1e300'),
             ('float8', 'numeric', '0.1', '0.30000000000000004'),
             ('numeric', 'float8', '0.30000000000000004', '0.12345678901234567891'),
             ('bigint', 'float8', '1152921504606846976', '9223372036854775807'),
             ('integer', 'real', '16777216', '16777217'),
             ('numeric', 'money', '1.5', '1.505'),
             ('timestamptz', 'date', '2025-03-01 00:00+00', '2025-03-01 12:00+00'),
             ('timestamp', 'timestamptz(0)', '2025-03-01 12:00:01', '2025-03-01 12:00:01.5'),
             ('timestamp', 'time', NULL, '2025-03-01 12:00'),
             ('time', 'time(1)', '12:00:00.5', '12:00:00.55'),
             ('interval', 'interval day', '3 days', '3 days 1 hour'),
             ('interval', 'time', '3 hours', '27 hours'),
             ('text', 'varchar(2)', 'a ', 'ab '),
             ('text', 'char(3)', 'ab', 'abc '),
             ('char(5)', 'varchar(2)', 'ab', 'abc'),
             ('text', 'name', 'a', repeat('a', 64)),
             ('text', '"char"', 'a', 'ab'),
             ('varbit', 'bit(3)', '101', '10'),
             ('inet', 'cidr', '10.0.0.0/8', '10.0.0.1/8'),
             ('numeric[]', 'amounts', '{1.5,NULL}', '{{1},{1.005}}'),
             ('text[]', 'varchar(1)[]', '{a}', '{"a "}')) t (given, kept, fits, does_not);

-- A key that would become another, in a merge and in previews. Nothing is written, and the cure works.
CREATE TABLE log (id numeric, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (1.2, 'b', mar(2));
CREATE TABLE log_h (id int, v text, at timestamptz(0), valid_from timestamptz(0), valid_to timestamptz(0));
SELECT scd2.define('log_h', source => 'log', key => 'id', updated_at => 'at', on_schema_change => 'ignore');
CALL scd2.merge('log_h', mar(1), mar(2));
SELECT refused(call) FROM unnest(ARRAY[$$CALL scd2.merge('log_h', force => true)$$,
                                       $$SELECT scd2.diff(NULL::log_h)$$,
                                       $$SELECT scd2.snapshot_range(NULL::log_h)$$]) call;
SELECT history('log_h');
ALTER TABLE log_h ALTER id TYPE numeric;
CALL scd2.merge('log_h');
SELECT history('log_h');

-- The copy of updated_at is a value like any other. Bookkeeping times take their column's precision.
INSERT INTO log VALUES (1, 'c', mar(3) + interval '0.25 s');
SELECT refused($$CALL scd2.merge('log_h')$$);
ALTER TABLE log_h ALTER at TYPE timestamptz;
CALL scd2.merge('log_h');
SELECT at - mar(3), valid_from - mar(3) FROM log_h WHERE v = 'c';

-- The type that listed sources have in common may hold less than one of them.
CREATE TABLE whole AS SELECT 1 AS id, 16777216::bigint AS v, mar(1) AS at;
CREATE TABLE rough AS SELECT 2 AS id, 0.5::real AS v, mar(1) AS at;
SELECT scd2.define('both_h', source => 'whole, rough', key => 'id', updated_at => 'at');
CALL scd2.backfill('both_h', mar(1), mar(3), '1 day');
SELECT id, v::float8 FROM both_h ORDER BY id;
INSERT INTO whole VALUES (1, 16777217, mar(2));
SELECT refused($$CALL scd2.merge('both_h', mar(2), mar(3))$$);

-- Parallel workers judge their rows too.
CREATE TABLE many AS SELECT id, id::numeric AS v, mar(1) AS at FROM generate_series(1, 2000) id;
CREATE TABLE many_h (id int, v int, at timestamptz, valid_from timestamptz, valid_to timestamptz);
SELECT scd2.define('many_h', source => 'many', key => 'id', updated_at => 'at', on_schema_change => 'ignore');
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 1e9;
SET parallel_leader_participation = off;
SET min_parallel_table_scan_size = 0;
SELECT inserted FROM scd2.apply('many_h');
INSERT INTO many VALUES (7, 7.5, mar(2));
SELECT refused($$CALL scd2.merge('many_h')$$);
