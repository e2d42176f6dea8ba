-- The views, functions and timelines that scd2 made follow their target.
\a\t
CALL begin_test('following');
SET client_min_messages = warning;
CREATE TABLE accounts (id int, customer_id int, status varchar(3), at timestamptz);
CREATE TABLE customers (customer_id int, city text, points int, at timestamptz);
INSERT INTO accounts VALUES (1, 7, 'a', mar(2)), (1, 7, 'b', mar(5));
INSERT INTO customers VALUES (7, 'Oslo', 1, mar(1)), (7, 'Lima', 1, mar(4));
SELECT inserted FROM scd2.apply(scd2.define('account', source => 'accounts', key => 'id', updated_at => 'at',
                                            check_cols => '*'));
SELECT inserted FROM scd2.apply(scd2.define('"Customer"', source => 'customers', key => 'customer_id',
                                            updated_at => 'at', check_cols => '*'));
SELECT scd2.create_views('account'), scd2.create_views('"Customer"');
SELECT scd2.create_timeline('whole', 'account, "Customer"');
SELECT scd2.create_timeline('picked', 'account source, "Customer" "A.b", "Customer" old',
                            $$status, "A.b".city,
                              (SELECT old.city || ') "the values" ''' || x FROM (VALUES (1)) old_1 (x)) AS odd$$,
                            '{"old": "greatest(source.id, \"A.b\".customer_id)"}');
CREATE VIEW report AS SELECT a.id, w.city FROM account_current a JOIN whole w USING (id) WHERE w.valid_to IS NULL;
SELECT inserted FROM scd2.apply(scd2.define('stored', source => 'whole', key => 'id', strategy => 'periods',
                                            prune => true, updated_at => 'valid_from', valid_until => 'valid_to'));
SELECT scd2.create_timeline('over_stored', 'stored');

-- A new column goes last, so a view on top stays. A timeline gains it only if it was given no columns.
ALTER TABLE accounts ADD tier text;
INSERT INTO accounts VALUES (1, 7, 'b', mar(6), 'gold');
CALL scd2.merge('account');
SELECT tier FROM account_current;
SELECT columns_of('whole'), columns_of('picked');
SELECT history('whole', 'concat(status, city, tier)'), history('picked', 'concat(status, city, odd)');
TABLE report;
SELECT scd2.create_timeline('whole', 'account, "Customer"');

-- A timeline that is a source passes the column on, to its target's timelines too.
SELECT inserted FROM scd2.apply('stored');
SELECT history('over_stored', 'concat(status, city, tier)');

-- A name that is taken gets a number, and changes the meaning of no other: "status" is still the account's.
ALTER TABLE customers ADD status text;
INSERT INTO customers VALUES (7, 'Lima', 1, mar(8), 'vip');
CALL scd2.merge('"Customer"');
SELECT history('whole', 'concat(status, status_2)'), history('picked', 'status');

-- A column that the user added is followed once a run fills it. So is one that becomes tracked, or that define adds.
ALTER TABLE accounts ADD note text;
ALTER TABLE account ADD note text;
SELECT scd2.set_option('account', 'ignore_cols', 'note');
CALL scd2.merge('account');
SELECT columns_of('whole') LIKE '%note%', columns_of('account_current') LIKE '%note%';
SELECT scd2.set_option('account', 'ignore_cols', NULL::text);
SELECT scd2.set_option('account', 'column_names', '{"version_number": "n"}'::text);
SELECT columns_of('whole') LIKE '%note%', columns_of('account_current');

-- A rename reaches plain columns, expressions and joins. A view on top keeps its own names.
ALTER TABLE customers RENAME city TO town;
CALL scd2.rename_column('"Customer"', 'city', 'town');
ALTER TABLE customers RENAME customer_id TO "No";
CALL scd2.rename_column('"Customer"', 'customer_id', '"No"');
SELECT columns_of('"Customer_current"'), columns_of('picked');
SELECT history('picked', 'concat(town, odd)');
TABLE report;

-- To a target that reads the timeline, that is a rename in its source.
SELECT refused($$CALL scd2.merge('stored')$$);
CALL scd2.rename_column('stored', 'city', 'town');
SELECT inserted FROM scd2.apply('stored');
SELECT history('over_stored', 'town');

-- A run that came before rename_column has added the new name, which the views let go of again.
CREATE TABLE people AS SELECT 1 AS id, 'a' AS v, NULL::text AS note, mar(1) AS at;
SELECT inserted FROM scd2.apply(scd2.define('early', source => 'people', key => 'id', updated_at => 'at',
                                            check_cols => '*'));
SELECT scd2.create_views('early'), scd2.create_timeline('early_line', 'early');
ALTER TABLE people RENAME note TO remark;
CALL scd2.merge('early', force => true);
CALL scd2.rename_column('early', 'note', 'remark');
SELECT columns_of('early_current'), columns_of('early_line');

-- A wider column takes a new view, which keeps what the old one had. What it would lose is in the way.
CREATE FUNCTION properties(view regclass) RETURNS text STABLE
RETURN (SELECT concat_ws(' ', reloptions, obj_description(oid), col_description(oid, 1),
                         has_table_privilege('public', oid, 'SELECT'),
                         has_column_privilege('public', oid, 'id', 'SELECT'))
        FROM pg_class WHERE oid = view);
ALTER VIEW account_current SET (security_barrier);
COMMENT ON VIEW account_current IS 'mine';
COMMENT ON VIEW whole IS 'mine too';
COMMENT ON COLUMN whole.id IS 'the account';
GRANT SELECT ON account_current TO PUBLIC;
GRANT SELECT (id) ON whole TO PUBLIC;
ALTER TABLE accounts ALTER status TYPE varchar(9);
INSERT INTO accounts VALUES (1, 7, 'frozen', mar(9));
SELECT refused($$CALL scd2.merge('account')$$);
DROP VIEW report;
CREATE RULE quiet AS ON DELETE TO whole DO INSTEAD NOTHING;
SELECT refused($$CALL scd2.merge('account')$$);
DROP RULE quiet ON whole;
ALTER DEFAULT PRIVILEGES IN SCHEMA following GRANT SELECT ON TABLES TO PUBLIC;
CALL scd2.merge('account');
ALTER DEFAULT PRIVILEGES IN SCHEMA following REVOKE SELECT ON TABLES FROM PUBLIC;
SELECT status FROM account_current UNION ALL SELECT status FROM whole WHERE valid_to IS NULL;
SELECT properties(view) FROM unnest('{account_current,whole,picked}'::regclass[]) view;

-- A timeline whose own columns keep their types stays the same view. A cast that would round is refused.
CREATE VIEW report AS SELECT town FROM picked;
SELECT scd2.create_timeline('cast_up', '"Customer"', 'coalesce(points, 5000000000) AS points');
ALTER TABLE customers ALTER "No" TYPE bigint, ALTER points TYPE numeric;
SELECT refused($$CALL scd2.merge('"Customer"')$$);
DROP VIEW cast_up;
CALL scd2.merge('"Customer"');
SELECT count(*) FROM report;

-- A change of the stored form changes no answer.
CREATE VIEW answers AS SELECT (SELECT string_agg(status, ' ') FROM account_current) AS now,
    (SELECT string_agg(status, ' ') FROM account_as_of(mar(4, 23))) AS before,
    (SELECT string_agg(status, ' ') FROM account_as_of(mar(20))) AS after,
    history('whole', 'status') AS whole, history('picked', 'status') AS picked;
TABLE answers;
ALTER FUNCTION account_as_of COST 7;
COMMENT ON FUNCTION account_as_of IS 'mine';
SELECT scd2.set_option('account', 'valid_to_current', '9999-12-31'::text);
SELECT scd2.set_option('account', 'valid_to_offset', '1 day'::text, force => true);
SELECT scd2.set_option('account', 'column_names', '{"valid_from": "since", "valid_to": "until"}'::text,
                       force => true);
SELECT scd2.set_option('account', 'deleted_when', 'at = mar(12)'::text, force => true);
SELECT scd2.set_option('account', 'hard_deletes', 'new_record'::text, force => true);
TABLE answers;
SELECT procost, obj_description(oid), properties('account_current') FROM pg_proc WHERE proname = 'account_as_of';
INSERT INTO accounts VALUES (1, 7, 'gone', mar(12));
CALL scd2.merge('account');
TABLE answers;

-- A user's view that tests valid_to would go wrong in silence. One that only shows it gets a warning.
CREATE VIEW open_rows AS SELECT id FROM early WHERE valid_to IS NULL;
CREATE VIEW all_rows AS SELECT id, valid_to FROM early;
SELECT refused($$SELECT scd2.set_option('early', 'valid_to_current', 'infinity'::text)$$);
DROP VIEW open_rows;
SELECT scd2.set_option('early', 'valid_to_current', 'infinity'::text);
DROP VIEW all_rows;

-- What its owner has replaced or edited is left alone.
SELECT pg_get_viewdef('early_current') AS current, pg_get_viewdef('early_line') AS line \gset
SELECT format('CREATE OR REPLACE VIEW early_current AS %s AND v <> ''a''', rtrim(:'current', ';')) AS current,
       format('CREATE OR REPLACE VIEW early_line AS %s WHERE v <> ''a''', rtrim(:'line', ';')) AS line \gset
:current;
:line;
SELECT scd2.create_timeline('filtered', 'early');
SELECT regexp_replace(pg_get_viewdef('filtered'), 'IS NOT TRUE[)]', $$\& AND v <> 'a'$$) AS line \gset
CREATE OR REPLACE VIEW filtered AS :line
ALTER TABLE people ADD w int;
CALL scd2.merge('early');
SELECT count(*), columns_of('filtered') LIKE '%w int%' FROM filtered;
DROP VIEW filtered;
SELECT count(*), columns_of('early_current') LIKE '%w int%' FROM early_current;
SELECT count(*), columns_of('early_line') LIKE '%w int%' FROM early_line;

-- Dates that become instants. The functions go on reading a value without a zone in the definition's.
CREATE TABLE days AS SELECT 1 AS id, 'a' AS v, date '2025-03-02' AS at;
SELECT inserted FROM scd2.apply(scd2.define('dated', source => 'days', key => 'id', updated_at => 'at',
                                            time_zone => 'Asia/Tokyo'));
SELECT scd2.create_views('dated'), scd2.create_timeline('dated_line', 'dated', 'v');
SELECT history('dated_line');
ALTER TABLE days ALTER at TYPE timestamp;
INSERT INTO days VALUES (1, 'b', '2025-03-04 12:00');
CALL scd2.merge('dated');
SELECT history('dated_line'), columns_of('dated_current');
SELECT (SELECT v FROM dated_as_of('2025-03-04 11:59')), (SELECT v FROM dated_as_of(mar(4, 3)));

-- A renamed target keeps its views. A timeline cannot know how to join by a new key.
ALTER TABLE dated RENAME TO renamed;
ALTER TABLE days ADD w int;
CALL scd2.merge('renamed');
SELECT v, w FROM dated_current UNION ALL SELECT v, w FROM dated_as_of(mar(9));
SET client_min_messages = error;
SELECT refused($$SELECT scd2.set_option('renamed', 'key', 'id, v'::text, force => true)$$);
SET client_min_messages = warning;

-- A comparison that the server prints without its operator keeps it.
CREATE TYPE pair AS (a int, b int);
CREATE FUNCTION same_first(x pair, y pair) RETURNS boolean IMMUTABLE RETURN (x).a = (y).a;
CREATE OPERATOR = (FUNCTION = same_first, LEFTARG = pair, RIGHTARG = pair);
SELECT scd2.create_timeline('compared', 'early', $$CASE ROW(id, 1)::pair WHEN '(1,2)'::pair THEN 'same' END AS v$$);
SELECT scd2.set_option('early', 'check_cols', 'v'::text);
SELECT history('compared'), pg_get_viewdef('compared') LIKE '%"history 1"%';

-- A call that changes no column and no form leaves the views alone, and does not lock them.
BEGIN;
CALL scd2.merge('account');
SELECT scd2.set_option('account', 'on_schema_change', 'fail'::text);
SELECT count(*) FROM pg_locks
WHERE relation IN ('account_current'::regclass, 'whole'::regclass) AND pid = pg_backend_pid();
COMMIT;
