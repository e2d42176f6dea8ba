-- Ends that follow another tool's convention: the last day of a period, or a far date for "open".
\a\t
SET client_min_messages = warning;
CALL begin_test('period_ends');
CREATE FUNCTION define(target text, source text, more text DEFAULT '', ends text DEFAULT 'ends') RETURNS text
RETURN refused(format($$SELECT scd2.define(%L, source => %L, key => 'id', strategy => 'periods', prune => true,
                                           updated_at => 'starts', valid_until => %L %s)$$,
                      target, source, ends, more));
CREATE FUNCTION merge(target text, more text DEFAULT '') RETURNS text
RETURN refused(format('CALL scd2.merge(%L %s)', target, more));
CREATE FUNCTION settled(tab text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(state ->> 'settled', 'nothing') FROM scd2.targets WHERE target = tab::regclass
$$;

-- Last days are refused by the first run that sees them, and by define. The hint's expression is the cure.
CREATE TABLE months (id int, v text, starts date, ends date);
SELECT define('h', 'months'), define('gappy', 'months');
INSERT INTO months SELECT nullif(id, 3), 'v', make_date(2025, m, 1), make_date(2025, m + 1, 1) - 1
FROM generate_series(1, 3) id, generate_series(1, 6) m;
SELECT merge('h');
SELECT count(*) FROM h;
SELECT define('other', 'months');
SELECT scd2.set_option('h', 'valid_until', 'ends + 1');
SELECT merge('h'), settled('h');
SELECT history('h');

-- Repeated rows, and a rare row of the other kind, do not hide them. A key_filter does not either.
BEGIN;
INSERT INTO months TABLE months;
UPDATE months SET ends = ends + 1 WHERE id = 1 AND starts = '2025-01-01';
SELECT merge('gappy') ~ 'inclusive', merge('gappy', $$, key_filter => 'id = 2'$$) ~ 'inclusive';
ROLLBACK;

-- force settles that the gaps are real, in a run or in define, until the ends mean something else.
SELECT merge('gappy', ', force => true'), settled('gappy');
SELECT merge('gappy'), count(*) FROM gappy;
SELECT define('gappy', 'months'), settled('gappy');
SELECT define('other', 'months', ', force => true'), settled('other'), merge('other');
SELECT define('other', 'months', ', force => true', 'ends + 1'), settled('other');
SELECT merge('h', ', force => true'), settled('h');

-- A source can change its convention later. One key with such gaps, among others, is no convention.
UPDATE months SET ends = ends - 1 WHERE id = 1;
SELECT merge('h'), merge('h', $$, key_filter => 'id = 1'$$);
UPDATE months SET ends = ends - 1 WHERE id IS DISTINCT FROM 1;
SELECT merge('h');

-- The last instants of other tools, also in several sources. Between times, it takes ten gaps of a day, even where
-- the clock changes.
CREATE TABLE times (id int, v text, starts timestamptz, ends timestamptz);
CREATE TABLE more_times (LIKE times);
SELECT define('timed', 'more_times, times', $$, time_zone => 'Europe/Oslo'$$);
CREATE FUNCTION try_gap(gap interval, keys int) RETURNS text LANGUAGE sql SET TimeZone = 'Europe/Oslo' AS $$
    TRUNCATE times, more_times;
    INSERT INTO times SELECT id, 'a', mar(1), timestamptz '2025-03-31' - gap FROM generate_series(1, keys) id;
    INSERT INTO more_times SELECT id, 'b', '2025-03-31', NULL FROM generate_series(1, keys) id;
    SELECT regexp_replace(merge('timed'), '.*(valid_until => .*)\. If.*', '\1');
$$;
SELECT gap, keys, try_gap(gap::interval, keys)
FROM (VALUES ('1 us', 1), ('1 ms', 1), ('3 ms', 1), ('1 s', 1), ('2 s', 1), ('1 day', 9), ('1 day', 10),
             ('2 days', 10)) cases (gap, keys);

-- A source that is large enough to be sampled.
SELECT try_gap('1 s', 10000);

-- A far end that most last rows share needs valid_to_current, whatever force says.
CREATE TABLE leases (id int, v text, starts date, ends date);
SELECT define(target, 'leases', $$, column_names => '{"is_current": "is_current"}'$$)
FROM unnest('{open,real}'::text[]) target;
INSERT INTO leases VALUES (1, 'a', '2025-03-01', '2025-03-05'), (1, 'b', '2025-03-05', '2999-12-31'),
                          (2, 'c', '2025-03-01', '2999-12-31'), (3, 'd', '2025-03-01', '2025-03-09');
SELECT merge('open');
SELECT merge('open', ', force => true') ~ '"open"', define('bad', 'leases', ', force => true') ~ '"open"';
SELECT scd2.set_option('open', 'valid_to_current', '2999-12-31'),
       scd2.set_option('real', 'valid_to_current', 'infinity');
SELECT merge('open'), merge('real');
SELECT string_agg(v || is_current, ' ' ORDER BY v) FROM open;
SELECT string_agg(v || is_current, ' ' ORDER BY v) FROM real;

-- Which ends count: not those within ten years, not a long term of each key's own, not those of a minority,
-- unless they are well known.
CREATE FUNCTION try_end(ends text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE times, more_times, timed;
    EXECUTE format($q$INSERT INTO times SELECT id, 'a', mar(1), %s FROM generate_series(1, 4) id$q$, ends);
    RETURN merge('timed') ~ 'valid_to_current';
END $$;
SELECT ends, try_end(ends)
FROM unnest(ARRAY[$$'2038-01-19 03:14:07Z'$$, $$now() + '11 years'$$, $$now() + '9 years'$$, $$'infinity'$$,
                  $$now() + '30 years' + id * interval '1 day'$$, $$CASE WHEN id < 3 THEN date '2150-12-31' END$$,
                  $$CASE WHEN id < 4 THEN date '2150-12-31' END$$, $$CASE id WHEN 1 THEN date '2099-12-31' END$$,
                  $$CASE id WHEN 1 THEN date '2999-12-31' END$$]) ends;

-- The same holds for a table that is adopted, under any strategy, and for rows that are copied in after define.
CREATE TABLE people AS SELECT id, 'a' AS v FROM generate_series(1, 3) id;
CREATE TABLE theirs AS SELECT *, mar(1) AS valid_from, timestamptz '2099-12-31' AS valid_to FROM people;
\set adopt 'SELECT scd2.define(''theirs'', source => ''people'', key => ''id'', strategy => ''check'''
SELECT refused(:'adopt' || ', force => true)');
SELECT scd2.define('copied', source => 'people', key => 'id', strategy => 'check');
INSERT INTO copied TABLE theirs;
SELECT merge('copied');
SELECT scd2.set_option('copied', 'valid_to_current', '2099-12-31');
:adopt, valid_to_current => '2099-12-31');
SELECT inserted + updated + deleted FROM unnest('{theirs,copied}'::regclass[]) target, scd2.apply(target);

-- There too, infinity says that the date is real. A well-known one is refused even if few keys have it.
CREATE TABLE rare AS SELECT *, mar(1) AS valid_from, CASE id WHEN 1 THEN timestamptz '9999-12-31' END AS valid_to
FROM people;
\set adopt 'SELECT scd2.define(''rare'', source => ''people'', key => ''id'', strategy => ''check'''
SELECT refused(:'adopt' || ')');
UPDATE rare SET valid_to = '9999-12-31';
:adopt, valid_to_current => 'infinity', hard_deletes => 'invalidate');
