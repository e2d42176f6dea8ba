-- scd2.rename_column.
\a\t
CALL begin_test('rename_column');

CREATE TABLE log ("Id" int, v text, status text, seq int, date text, at timestamptz);
INSERT INTO log VALUES (1, 'a', 'v', 1, NULL, mar(1)), (2, 'x', 'v', 1, NULL, mar(1));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', check_cols => '{V,status}',
                   order_by => 'seq DESC, v', keep_undo => 3,
                   deleted_when => $$status = 'v closed' AND at::date > '2000-01-01'$$);
CALL scd2.merge('h');
SELECT scd2.create_views('h');
INSERT INTO log VALUES (1, 'b', 'v', 1, NULL, mar(2));
CALL scd2.merge('h');
SELECT status FROM scd2.audit('h', mar(1), mar(9), checks => '{SELECT 1}');
CREATE VIEW shown AS
SELECT key, updated_at, check_cols, order_by, deleted_when FROM scd2.definitions WHERE target = 'h'::regclass;

-- Lists and bare columns follow. A string or a type with the same name is no use of the column.
ALTER TABLE log RENAME v TO "New, Value";
CALL scd2.rename_column('h', 'v', '"New, Value"');
ALTER TABLE log RENAME "Id" TO id;
CALL scd2.rename_column('h', '"Id"', 'id');
ALTER TABLE log RENAME seq TO "Order";
CALL scd2.rename_column('h', 'seq', 'Order');
ALTER TABLE log RENAME date TO day;
CALL scd2.rename_column('h', 'date', 'day');
TABLE shown;

-- An expression is the user's to change. Until then, nothing is renamed.
ALTER TABLE log RENAME at TO seen;
SELECT refused($$CALL scd2.rename_column('h', 'at', 'seen')$$);
SELECT refused($$CALL scd2.rename_column('h', 'at', 'seen', '{"deleted_when": "sen IS NULL"}')$$);
SELECT refused($$CALL scd2.rename_column('h', 'at', 'seen',
                                         '{"deleted_when": "seen IS NULL", "check_cols": "status"}')$$);
CALL scd2.rename_column('h', 'at', 'seen', expressions => '{"deleted_when": "seen::date < ''2000-01-01''"}');
TABLE shown;
SELECT columns_of('h');
SELECT columns_of('h_current');
SELECT columns_of('h__3_source');

-- No version starts, the marks stay, the evidence still replays, and earlier runs can be undone.
SELECT status_of('h');
SELECT inserted + updated + deleted FROM scd2.apply('h', mar(1), mar(9));
SELECT count(*) FROM scd2.diff(NULL::h__3);
CALL scd2.undo('h');
SELECT history('h', '"New, Value"');

-- A run that came first has added the column. If it stored values there, they must be moved.
CREATE TABLE people AS SELECT 1 AS id, 'a' AS v, 'n1' AS note, mar(1) AS at;
SELECT inserted FROM scd2.apply(scd2.define('early', source => 'people', key => 'id', updated_at => 'at',
                                            check_cols => 'v', keep_undo => 1));
ALTER TABLE people RENAME note TO remark;
INSERT INTO people VALUES (1, 'b', 'n2', mar(5));
SELECT inserted FROM scd2.apply('early', mar(5), mar(6));
SELECT refused($$CALL scd2.rename_column('early', 'note', 'remark')$$);
UPDATE early SET note = remark, remark = NULL WHERE remark IS NOT NULL;
CALL scd2.rename_column('early', 'note', 'remark');
SELECT history('early', 'remark');
CALL scd2.undo('early');
SELECT history('early', 'remark');

-- A query may be the one from before the rename. Partitions follow, as does a column that was renamed by hand.
CREATE TABLE feed AS SELECT 1 AS id, 'a' AS v, mar(1) AS at;
CREATE TABLE parted (id int, v text, at timestamptz, valid_from timestamptz, valid_to timestamptz)
    PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT inserted FROM scd2.apply(scd2.define('parted', source_query => 'SELECT id, v, at FROM feed', key => 'id',
    updated_at => 'at', check_cols => 'v'));
ALTER TABLE feed RENAME v TO w;
ALTER TABLE feed RENAME id TO n;
ALTER TABLE parted RENAME id TO n;
CALL scd2.rename_column('parted', 'v', 'w');
CALL scd2.rename_column('parted', 'id', 'n');
SELECT scd2.set_option('parted', 'source_query', 'SELECT n, w, at FROM feed');
SELECT inserted + updated + deleted, columns_of('parted_0') FROM scd2.apply('parted');

-- The bounds of periods are not stored, and may have the names of bookkeeping columns.
CREATE TABLE prices AS SELECT 1 AS id, 'a' AS v, 'b' AS w, mar(1) AS valid_from, mar(5) AS ends;
SELECT inserted FROM scd2.apply(scd2.define('priced', source => 'prices', key => 'id', strategy => 'periods',
                                            updated_at => 'valid_from', valid_until => 'ends'));
ALTER TABLE prices RENAME valid_from TO starts;
ALTER TABLE prices RENAME ends TO valid_to;
CALL scd2.rename_column('priced', 'valid_from', 'starts');
CALL scd2.rename_column('priced', 'ends', 'valid_to');
SELECT inserted + updated + deleted, columns_of('priced') FROM scd2.apply('priced');

-- A list may begin with a quoted name.
CREATE TABLE tasks AS SELECT 1 AS "Task", mar(9) AS "Due On", 'a' AS v, 1 AS "a,b", 1 AS seq, mar(1) AS at;
SELECT inserted FROM scd2.apply(scd2.define('due', source => 'tasks', key => '"Task"', updated_at => 'at',
                                            check_cols => '"Due On", v', order_by => '"a,b" DESC, seq'));
ALTER TABLE tasks RENAME v TO w;
CALL scd2.rename_column('due', 'v', 'w');
ALTER TABLE tasks RENAME "a,b" TO "b,a";
CALL scd2.rename_column('due', '"a,b"', '"b,a"');
SELECT check_cols, order_by FROM scd2.definitions WHERE target = 'due'::regclass;
INSERT INTO tasks VALUES (1, mar(9), 'b', 1, 1, mar(2));
SELECT inserted FROM scd2.apply('due');

SELECT refused(format('CALL scd2.rename_column(''priced'', %L, %L)', old, new))
FROM (VALUES ('v', NULL), ('v', 'V'), ('colour', 'v'), ('v', 'colour'), ('v', 'w'), ('valid_from', 'v'),
             ('v', 'valid_to')) n (old, new);
