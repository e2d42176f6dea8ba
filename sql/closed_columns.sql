-- A new column of the source does not reach a reader of the target to whom the source closes it.
\a\t
SET client_min_messages = warning;
CALL begin_test('closed_columns');
CREATE ROLE regress_scd2_reader;
GRANT USAGE ON SCHEMA closed_columns TO regress_scd2_reader;
CREATE TABLE staff AS SELECT 1 AS id, 'a' AS v;
CREATE FUNCTION try(target regclass) RETURNS text
RETURN split_part(refused(format('CALL scd2.merge(%L)', target)), E'\n', 1);
SELECT scd2.define('h', source => 'staff', key => 'id'),
       scd2.define('meant', source => 'staff', key => 'id', on_schema_change => 'append_new_columns'),
       scd2.define('queried', source_query => 'SELECT * FROM staff', key => 'id');
SELECT try('h'), try('meant'), try('queried');
GRANT SELECT ON h, meant, queried TO regress_scd2_reader;
ALTER TABLE staff ADD salary text DEFAULT 100;

-- Column privileges, whatever on_schema_change and force say.
BEGIN;
GRANT SELECT (id, v) ON staff TO regress_scd2_reader;
SELECT refused($$CALL scd2.merge('h', force => true)$$);
SELECT try('meant') UNION ALL SELECT try('queried');
SELECT columns_of('h');

-- The cures.
REVOKE SELECT ON h FROM regress_scd2_reader;
GRANT SELECT (id, v, valid_from, valid_to) ON h TO regress_scd2_reader;
ALTER TABLE meant ADD salary text;
SELECT scd2.set_option('queried', 'on_schema_change', 'ignore');
SELECT try('h'), try('meant'), try('queried'), has_column_privilege('regress_scd2_reader', 'h', 'salary', 'SELECT');
SELECT max(salary) FROM meant;
ROLLBACK;

-- A reader who may read nothing of the source gets new columns only if that was asked for. A copy of the definition
-- does not ask.
BEGIN;
SELECT refused($$CALL scd2.merge('h')$$);
SELECT try('meant'), scd2.definition_sql('h') ~ 'on_schema_change', scd2.definition_sql('meant') ~ 'on_schema_change';
SELECT scd2.set_option('h', 'on_schema_change', 'append_new_columns');
SELECT try('h'), try('queried');
ROLLBACK;

-- One who may read it there gets it. PUBLIC is a reader too, also of a table that is adopted.
GRANT SELECT ON staff TO regress_scd2_reader;
SELECT try('h');
CREATE TABLE theirs (id int, v text, valid_from timestamptz, valid_to timestamptz);
GRANT SELECT ON theirs TO PUBLIC;
SELECT refused($$SELECT scd2.define('theirs', source => 'staff', key => 'id')$$) ~ 'would reach role "public"';

DROP OWNED BY regress_scd2_reader;
DROP ROLE regress_scd2_reader;
