-- Names as people type them.
\a\t
CALL begin_test('names');
CREATE SCHEMA "Sales Data";
CREATE TABLE "Sales Data"."Rate Card" ("PlanID" int, "a,b" text, "Monthly ""Net"" Fee" text, "order" int,
                                       "ValidOn" date);
INSERT INTO "Sales Data"."Rate Card" VALUES (1, 'x', 'low', 1, '2025-03-01'), (1, 'x', 'high', 2, '2025-03-01'),
                                            (1, 'x', 'top', 1, '2025-03-02');

-- Case is ignored where only one column can be meant, and lists may have braces.
SELECT scd2.define('"Sales Data"."Rate History"', source => '"Sales Data"."Rate Card"', key => '{planid,"a,b"}',
                   updated_at => 'ValidOn', order_by => 'order desc', check_cols => ' "Monthly ""Net"" Fee" ',
                   grain => 'Day', keep_undo => 1);
SELECT source, key, updated_at, order_by, check_cols, grain FROM scd2.definitions
WHERE target = '"Sales Data"."Rate History"'::regclass;
CALL scd2.merge('"Sales Data"."Rate History"', key_filter => '"PlanID" = 1');
SELECT history('"Sales Data"."Rate History"', '"Monthly ""Net"" Fee"', '"PlanID"');
SELECT scd2.create_views('"Sales Data"."Rate History"');
SELECT "Monthly ""Net"" Fee" FROM "Sales Data"."Rate History_as_of"(mar(1));
CALL scd2.undo('"Sales Data"."Rate History"');

-- SQL's reading comes first, and two candidates are none.
CREATE TABLE cased (id int, "ID" int, "Code" int, "CODE" int, at date);
SELECT scd2.define('cased_h', source => 'cased', key => 'ID', updated_at => 'AT');
SELECT key FROM scd2.definitions WHERE target = 'cased_h'::regclass;
SELECT refused($$SELECT scd2.define('cased_h', source => 'cased', key => 'code', updated_at => 'at')$$);

-- Names that generated SQL might use for itself.
CREATE TABLE source (source int, t text, c text, place text, part text, before text, "select" timestamptz);
INSERT INTO source VALUES (1, 'a', 'a', 'a', 'a', 'a', mar(1)), (1, 'b', 'b', 'b', 'b', 'b', mar(2));
SELECT scd2.define('scd2_changes', source => 'source', key => 'source', updated_at => 'select', keep_undo => 1);
CALL scd2.merge('scd2_changes', mar(1), mar(2));
CALL scd2.merge('scd2_changes');
SELECT history('scd2_changes', 't', 'source');

-- The source is kept by qualified name: it may be recreated, and the caller's path cannot replace it.
CREATE TABLE log (id int, v text, at timestamptz);
CREATE FUNCTION is_gone(text) RETURNS boolean RETURN $1 = 'gone';
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'is_gone(v)');
DROP TABLE log;
SELECT refused($$CALL scd2.merge('h')$$);
CREATE VIEW log (at, v, id) AS VALUES (mar(1), 'a', 1), (mar(2), 'gone', 1);
CREATE TEMP TABLE log (id int, v text, at timestamptz);
SET search_path = '';
CALL scd2.merge('names.h');
SET search_path = names, public;
SELECT history('h');

-- The definition follows its target.
ALTER TABLE h RENAME TO renamed;
ALTER TABLE renamed SET SCHEMA "Sales Data";
CALL scd2.merge('"Sales Data".renamed');

-- A name that a built-in type has too.
SELECT scd2.define('line', source => 'names.log', key => 'id', updated_at => 'at');
SELECT refused($$SELECT * FROM scd2.diff(NULL::line)$$);
SELECT count(*) FROM scd2.diff(NULL::names.line);
