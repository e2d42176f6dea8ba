-- A source whose columns change.
\a\t
CALL begin_test('schema_changes');
CREATE TABLE log (id int, v varchar(2), amount numeric(5, 1), at timestamptz);
INSERT INTO log VALUES (1, 'a', 1, mar(1)), (2, 'x', 1, mar(1));
SELECT inserted FROM (VALUES ('h', NULL), ('ignoring', 'ignore'), ('failing', 'fail')) t (name, rule),
     scd2.apply(scd2.define(name, source => 'log', key => 'id', updated_at => 'at', check_cols => '*',
                            on_schema_change => rule));

-- A new column starts a version only where it has a value. The previews leave the target alone.
ALTER TABLE log ADD tier text;
INSERT INTO log VALUES (1, 'a', 1, mar(2), 'gold'), (2, 'x', 1, mar(2), NULL);
SELECT action, (version).id FROM scd2.diff(NULL::h);
SELECT columns_of('h') = columns_of('failing');
CALL scd2.merge('h');
CALL scd2.merge('ignoring');
SELECT refused($$CALL scd2.merge('failing')$$);
SELECT history('h', 'tier');
ALTER TABLE failing ADD tier text;
CALL scd2.merge('failing');

-- Types that grow are widened, unless a view is in the way.
ALTER TABLE log ALTER id TYPE bigint, ALTER v TYPE varchar(9), ALTER amount TYPE numeric(8, 2);
CREATE VIEW report AS SELECT v FROM h;
SELECT refused($$CALL scd2.merge('h')$$);
DROP VIEW report;
SELECT refused($$CALL scd2.merge('failing')$$);
INSERT INTO log VALUES (2, 'longer', 1.25, mar(3), NULL), (5000000000, 'big', 1, mar(3), NULL);
-- Extension only
SELECT history('scd2.snapshot_range(NULL::h, mar(3), mar(4), key_filter => ''id = 2'')', 'v || amount');
-- Both editions
CALL scd2.merge('h');
SELECT columns_of('h');

-- A narrower type is accepted, and any other change is not.
DELETE FROM log WHERE id > 2;
ALTER TABLE log ALTER id TYPE smallint;
CALL scd2.merge('h');
SELECT refused(format($$ALTER TABLE log ALTER %s; CALL scd2.merge('h')$$, change))
FROM unnest(ARRAY['tier TYPE int USING 1', 'amount TYPE float8', 'amount TYPE numeric(8, 4)', 'id TYPE text',
                  'at TYPE timestamp']) change;

-- A column that leaves keeps its values. It starts no version, and versions that differ in it stay apart.
ALTER TABLE log DROP tier;
INSERT INTO log VALUES (1, 'a', 1, mar(4)), (1, 'b', 1, mar(5));
CALL scd2.merge('h', mar(1), mar(6));
SELECT history('h WHERE id = 1', $$concat_ws('/', v, tier)$$);
SELECT refused($$ALTER TABLE failing ALTER v TYPE text, ALTER amount TYPE numeric; CALL scd2.merge('failing')$$);
SELECT refused($$ALTER TABLE log DROP id; CALL scd2.merge('h')$$);
SELECT refused($$ALTER TABLE log RENAME at TO changed; CALL scd2.merge('h')$$);
SELECT refused($$ALTER TABLE log ADD valid_to date; CALL scd2.merge('h')$$);
SELECT refused($$ALTER TABLE h DROP valid_to; CALL scd2.merge('h')$$);

-- Current state: the same rules.
CREATE TABLE things (id int, v varchar(2), old text);
INSERT INTO things VALUES (1, 'a', 'kept'), (2, 'x', 'kept');
SELECT scd2.define('things_h', source => 'things', key => 'id', strategy => 'check');
CALL scd2.merge('things_h', as_of => mar(1));
ALTER TABLE things DROP old, ADD new int, ALTER v TYPE text;
UPDATE things SET new = 7, v = 'wider' WHERE id = 2;
CALL scd2.merge('things_h', as_of => mar(2));
SELECT history('things_h', $$concat_ws('/', v, old, new)$$);

-- When updated_at grows from date to timestamp, two events of one day must not become one.
CREATE TABLE days (id int, v text, at date);
INSERT INTO days VALUES (1, 'a', '2025-03-01');
SELECT scd2.define('days_h', source => 'days', key => 'id', updated_at => 'at');
CALL scd2.merge('days_h');
ALTER TABLE days ALTER at TYPE timestamp;
INSERT INTO days VALUES (1, 'b', '2025-03-01 12:00');
CALL scd2.merge('days_h');
SELECT history('days_h');

-- A column that leaves sheds a NOT NULL domain. No NULL is stored against a domain that stays.
CREATE DOMAIN required AS varchar(3) NOT NULL;
CREATE TABLE strict (id int, v required, at timestamptz);
INSERT INTO strict VALUES (1, 'a', mar(1));
SELECT inserted FROM (VALUES ('relaxed', NULL), ('unaltered', 'ignore')) t (name, rule),
     scd2.apply(scd2.define(name, source => 'strict', key => 'id', updated_at => 'at', on_schema_change => rule));
ALTER TABLE strict DROP v;
CALL scd2.merge('unaltered');
INSERT INTO strict VALUES (1, mar(2));
CALL scd2.merge('relaxed');
SELECT history('relaxed'), columns_of('relaxed');
SELECT refused($$CALL scd2.merge('unaltered')$$);
