-- scd2.erase takes a history for a copy only if each of its rows is about the key that it carries.
\a\t
\set SHOW_CONTEXT never
CALL begin_test('erase_lineage');
SET client_min_messages = warning;
CREATE TABLE log AS SELECT id, id % 3 + 1 AS boss, id || '@mail' AS email, mar(1) AS at FROM generate_series(1, 3) id;
CREATE TABLE h (gone int, LIKE log, valid_from timestamptz, valid_to timestamptz) PARTITION BY LIST (id);
CREATE TABLE h_low PARTITION OF h FOR VALUES IN (1, 2);
CREATE TABLE h_rest PARTITION OF h DEFAULT;
ALTER TABLE h DROP gone;
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at'));
SELECT scd2.create_views('h');
TRUNCATE log;

-- Builds a history on a query, and erases key 2. Gives the refusal's reason, or the emails left, and takes all back.
CREATE FUNCTION try(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM scd2.apply(scd2.define('c', source_query => query, key => 'id', strategy => 'check'));
    result := refused($q$CALL scd2.erase('h', 'id = 2')$q$);
    IF result = 'NOT REFUSED' THEN
        EXECUTE $q$SELECT string_agg(email, ' ' ORDER BY email) FROM c$q$ INTO result;
    END IF;
    RAISE SQLSTATE 'U0001';
EXCEPTION WHEN SQLSTATE 'U0001' THEN
    RETURN coalesce(substring(result FROM 'DETAIL: ([^\n]*)'), result);
END $$;

CREATE VIEW odd (":n {1}", "(e\ ""x") AS SELECT id, email FROM h_current;
CREATE VIEW shifted AS SELECT id + 1 AS id, email FROM h;
CREATE VIEW bosses AS SELECT e.id, b.email FROM h e JOIN h_current b ON b.id = e.boss;
CREATE FUNCTION email_of(who int) RETURNS text STABLE RETURN (SELECT email FROM h WHERE id = who);
CREATE FUNCTION swapped() RETURNS SETOF h LANGUAGE sql AS 'SELECT boss, id, email, at, valid_from, valid_to FROM h';
SELECT scd2.create_timeline('own_line', 'h', 'email');
SELECT scd2.create_timeline('boss_line', 'h AS e, h AS b', 'b.email', '{"b": "e.boss"}');

-- Copies.
SELECT try(query), query FROM (VALUES
    ($$SELECT id, upper(email) AS email, ')} :x' AS "a b" FROM h WHERE boss > 0; -- all$$),
    ('SELECT ":n {1}" AS id, "(e\ ""x" AS email FROM odd'),
    ('SELECT id::bigint, email FROM h_low'),
    ('SELECT id::varchar COLLATE "C" AS id, email FROM h'),
    ('WITH a AS (TABLE h), b AS (SELECT email, id AS n FROM a) SELECT n AS id, email FROM (TABLE b) s'),
    ('SELECT id, email FROM h LEFT JOIN (VALUES (1)) v (id) USING (id)'),
    ('SELECT l.id, email FROM h, LATERAL (SELECT h.id) l'),
    ('SELECT id, max(email) AS email FROM h GROUP BY id'),
    ('SELECT id, first_value(email) OVER (PARTITION BY id) AS email, rank() OVER (ORDER BY at) FROM h'),
    ($$SELECT id, email FROM h_as_of('9999-01-01')$$),
    ('SELECT (new_version).id, (new_version).email FROM scd2.changes(NULL::h)'),
    ('SELECT id, email FROM own_line')) q (query);

-- The key is another value.
SELECT try(query), query FROM (VALUES
    ('SELECT id + 1 AS id, email FROM h'),
    ('SELECT boss AS id, email FROM h'),
    ('SELECT id, email FROM h x (boss, id)'),
    ('TABLE shifted'),
    ('SELECT id::text::char(1) AS id, email FROM h'),
    ('SELECT id, email FROM swapped()'),
    ('SELECT v.id, email FROM h JOIN (VALUES (1, 2)) v (id, other) ON h.id = v.other'),
    ('SELECT id, max(email) AS email FROM h GROUP BY ROLLUP (id)')) q (query);

-- A row has values of another key.
SELECT try(query), query FROM (VALUES
    ('SELECT e.id, b.email FROM h e JOIN h b ON b.id = e.boss'),
    ('TABLE bosses'),
    ('SELECT id, (SELECT email FROM h b WHERE b.id = e.boss) FROM h e'),
    ('WITH a AS (TABLE h) SELECT e.id, b.email FROM a e JOIN a b ON b.id = e.boss'),
    ($$SELECT e.id, b.email FROM h e JOIN h_as_of('9999-01-01') b ON b.id = e.boss$$),
    ('SELECT e.id, (new_version).email FROM h e JOIN scd2.changes(NULL::h) ON (new_version).id = e.boss'),
    ('SELECT id, email_of(boss) AS email FROM h'),
    ('SELECT id, email FROM boss_line'),
    ('SELECT id, lag(email) OVER (ORDER BY id) AS email FROM h')) q (query);

-- Each of a list of sources is judged by itself, and a copy counts as its target.
CREATE VIEW low AS SELECT id, email, at FROM h WHERE id < 3;
CREATE VIEW high AS SELECT id, email, at FROM h WHERE id >= 3;
SELECT inserted FROM scd2.apply(scd2.define('listed', source => 'low, high', key => 'id', updated_at => 'at'));
SELECT try('SELECT id, email FROM listed');
SELECT try('SELECT e.id, b.email FROM h e JOIN listed b ON b.id = e.boss');
CREATE OR REPLACE VIEW high AS SELECT boss AS id, email, at FROM h WHERE id >= 3;
SELECT refused($$CALL scd2.erase('h', 'id = 2')$$);
