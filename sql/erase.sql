-- scd2.erase.
\a\t
CALL begin_test('erase');
-- The tables of this schema and of the extension in which a text is found, as it is or among bytes.
CREATE FUNCTION found_in(wanted text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(relname, ' ' ORDER BY relname), 'nowhere') FROM pg_class
    WHERE CASE WHEN relkind = 'r' AND relnamespace IN ('erase'::regnamespace, 'scd2'::regnamespace)
               THEN query_to_xml(format('SELECT 1 FROM %s t WHERE t::text ~ %L', oid::regclass,
                                        wanted || '|' || encode(wanted::bytea, 'hex')),
                                 true, true, '')::text <> '' END
$$;

CREATE TABLE log (name text, v text, email text, gone boolean, at timestamptz);
INSERT INTO log
SELECT name, 'a', lower(name) || '@mail', false, mar(1) FROM unnest('{Ann,Bob,Cyd,Dot,NULL}'::text[]) name;
SELECT scd2.define('h', source => 'log', key => 'name', updated_at => 'at', deleted_when => 'gone',
                   check_cols => 'v, email', keep_undo => 5);
CALL scd2.merge('h');
INSERT INTO log SELECT name, 'b', email, false, mar(2) FROM log;
SELECT status FROM scd2.audit('h', checks => '{SELECT 1}');
CALL scd2.merge('h');
-- This is not evidence, though it is named like some.
CREATE TABLE h__2024 AS SELECT 'Ann' AS name;
SELECT found_in('Ann');

-- It is refused while a run could bring the key back, which a deletion cannot.
SELECT refused($$CALL scd2.erase('h', 'name = ''Ann''')$$);
DELETE FROM log WHERE name = 'Ann';
INSERT INTO log VALUES ('Ann', NULL, NULL, true, mar(3));
CALL scd2.erase('h', $$name = 'Ann'$$);
SELECT found_in('Ann'), found_in('ann@');
CALL scd2.erase('h', 'name IS NULL', force => true);

-- With columns, rows stay. A filter may read the target, and evidence is found under a new name.
SELECT refused($$CALL scd2.erase('h', 'name = ''Bob''', 'email')$$);
UPDATE log SET email = NULL WHERE name = 'Bob';
ALTER TABLE h RENAME TO renamed;
CALL scd2.erase('renamed', $$name IN (SELECT name FROM renamed WHERE email = 'bob@mail')$$, columns => 'Email');
ALTER TABLE renamed RENAME TO h;
SELECT found_in('bob@'), found_in('cyd@');
SELECT history('h', 'concat(v, email)', 'name');

-- The run can still be undone, and brings nothing back.
CALL scd2.undo('h');
SELECT history('h', 'concat(v, email)', 'name');

-- A column that has left source and target is still in the evidence.
ALTER TABLE log DROP email;
ALTER TABLE h DROP email;
CALL scd2.erase('h', 'true', 'email');
SELECT found_in('@mail');

-- Evidence that has lost its name cannot be told from another target's.
ALTER TABLE h__2 RENAME TO kept;
SELECT refused($$CALL scd2.erase('h', 'name = ''Eve''')$$);
DROP TABLE kept;

-- The filter is judged on the key as the target has it, under the saved search path, for each source.
CREATE TABLE north AS SELECT 1.000 AS id, 'n' AS v, mar(1) AS at;
CREATE TABLE south AS SELECT 1.000 AS id, 's' AS v, mar(1) AS at;
CREATE TABLE parted (id numeric(5, 2), v text, at timestamptz, origin text, valid_from timestamptz,
                     valid_to timestamptz) PARTITION BY LIST (origin);
CREATE TABLE parted_0 PARTITION OF parted DEFAULT;
SELECT inserted FROM scd2.apply(scd2.define('parted', source => 'north, south', key => 'origin, id', updated_at => 'at',
                                            column_names => '{"source": "origin"}', on_schema_change => 'ignore'));
CREATE TABLE requests AS SELECT 1.00 AS id, 'erase.south' AS origin;
SET search_path = public;
SELECT refused($$CALL scd2.erase('erase.parted', '(id, origin) IN (TABLE requests)')$$);
TRUNCATE erase.south;
CALL scd2.erase('erase.parted', '(id, origin) IN (TABLE requests)');
SET search_path = erase, public;
SELECT v FROM parted;
DROP TABLE south;
SELECT refused($$CALL scd2.erase('parted', 'id = 2')$$);

-- A query is a source too. A fact that points to a version keeps its row.
CREATE TABLE keyed (sk int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id numeric, v text, valid_from timestamptz,
                    valid_to timestamptz);
SELECT inserted FROM scd2.apply(scd2.define('keyed', source_query => 'SELECT id, v FROM north; -- all', key => 'id',
    strategy => 'check'));
CREATE TABLE facts (sk int REFERENCES keyed);
INSERT INTO facts VALUES (1);
SELECT refused($$CALL scd2.erase('keyed', 'true')$$);
SELECT refused($$CALL scd2.erase('keyed', 'true', force => true)$$);
CALL scd2.erase('keyed', 'true', 'v', force => true);
SELECT sk, v FROM keyed;

-- Readers who load by written_at see the erasure. A value that says "as before" brings nothing back.
CREATE TABLE feed AS SELECT 1 AS id, 'a' AS v, 'n/a' AS email, mar(1) AS at UNION ALL SELECT 2, 'a', NULL, mar(1);
SELECT inserted FROM scd2.apply(scd2.define('marked', source => 'feed', key => 'id', updated_at => 'at',
                                            check_cols => '*', partial_cols => 'email',
                                            unchanged_value => 'n/a', column_names => '{"written_at": "written"}'));
UPDATE marked SET written = mar(1), email = CASE id WHEN 1 THEN 'kept' END;
CALL scd2.erase('marked', 'true', 'email');
SELECT id, email, written > mar(1) FROM marked ORDER BY id;

-- A trigger that keeps rows, or their values, fails the call.
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN CASE TG_OP WHEN 'UPDATE' THEN OLD END; END$$;
CREATE TRIGGER keep BEFORE UPDATE OR DELETE ON marked FOR EACH ROW WHEN (OLD.id = 2) EXECUTE FUNCTION keep();
SELECT refused($$CALL scd2.erase('marked', 'true', force => true)$$);
SELECT refused($$CALL scd2.erase('marked', 'true', 'v', force => true)$$);

SELECT refused($$CALL scd2.erase('marked')$$);
SELECT refused(format('CALL scd2.erase(''marked'', %L, %L, true)', key_filter, columns))
FROM (VALUES (' ', NULL), ('v = ''a''', NULL), ('false) OR (true', NULL),
             ('false); DELETE FROM marked WHERE (true', NULL),
             ('true', ''), ('true', 'v, colour'), ('true', 'id'), ('true', 'at'),
             ('true', 'valid_to')) a (key_filter, columns);
SELECT count(*) FROM marked;

-- A restore without the target leaves its journal behind. A user's table of such a name stays as it is.
CREATE TABLE lost_log AS SELECT id, 'secret ' || id AS v, mar(1) AS at FROM generate_series(1, 3) id;
SELECT inserted FROM scd2.apply(scd2.define('lost', source => 'lost_log', key => 'id', updated_at => 'at',
                                            keep_undo => 2));
UPDATE lost_log SET v = v || '!', at = mar(2);
CALL scd2.merge('lost');
CREATE TABLE lost__journal_1 AS TABLE lost__journal;
CREATE TABLE lost__journal_2 AS SELECT 1 AS scd2_run, 1 AS id;
CALL scd2.erase('lost', 'id = 1', force => true);
CALL scd2.erase('lost', 'id = 2', 'v', force => true);
SELECT DISTINCT v FROM lost__journal_1 WHERE v IS NOT NULL ORDER BY 1;
SELECT count(*) FROM lost__journal_2;

-- One that cannot be searched is refused: another role's, or an earlier release's.
CREATE ROLE regress_finder;
SELECT refused($$ALTER TABLE lost__journal_1 OWNER TO regress_finder; CALL scd2.erase('lost', 'true', force => true)$$);
DROP ROLE regress_finder;
CREATE TABLE lost__undo (run_id bigint, change text, position bigint, before jsonb, after jsonb);
SELECT refused($$CALL scd2.erase('lost', 'true', force => true)$$);
