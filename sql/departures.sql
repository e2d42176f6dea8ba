-- Columns that leave the source, and may only have been renamed.
\a\t
SET client_min_messages = warning;
CALL begin_test('departures');
CREATE TABLE s (id int, "City" text, tier text, fax text);
INSERT INTO s VALUES (1, 'Oslo', 'gold', '1'), (2, 'Lima', 'tin', NULL), (NULL, 'Bonn', 'tin', NULL),
                     (4, NULL, 'tin', NULL);
SELECT scd2.define('h', source => 's', key => 'id', strategy => 'check');
CALL scd2.merge('h', as_of => mar(1));

-- A rename is refused even if some values changed with it, and nothing is added. diff still shows it.
ALTER TABLE s RENAME "City" TO town;
UPDATE s SET town = 'Pisa' WHERE id = 2;
SELECT refused($$CALL scd2.merge('h', as_of => mar(2))$$);
SELECT columns_of('h');
SELECT count(*) FROM scd2.diff(NULL::h, as_of => mar(2));
ALTER TABLE s RENAME town TO "City";

-- One column goes and another comes with other values: that is no rename.
ALTER TABLE s DROP fax, ADD mobile text;
UPDATE s SET mobile = '070' WHERE id = 1;
CALL scd2.merge('h', as_of => mar(2));
SELECT history('h', $$concat_ws('/', "City", fax, mobile)$$);

-- force goes ahead, and is needed only once.
ALTER TABLE s RENAME tier TO level;
CALL scd2.merge('h', as_of => mar(3), force => true);
SELECT inserted FROM scd2.apply('h', as_of => mar(4));

-- A name that comes back is a new column again.
ALTER TABLE s RENAME level TO tier;
SELECT refused($$CALL scd2.merge('h', as_of => mar(5))$$);

-- With the only tracked column gone, nothing would ever change. Each run warns of a name that is missing.
CREATE TABLE log (id int, v text, seen text, at timestamptz);
INSERT INTO log VALUES (1, 'a', 'x', mar(1)), (1, 'b', 'y', mar(2));
SELECT scd2.define('log_h', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v');
CALL scd2.merge('log_h');
BEGIN;
ALTER TABLE log DROP v;
SELECT refused($$CALL scd2.merge('log_h')$$);
CALL scd2.merge('log_h', force => true);
CALL scd2.merge('log_h');
SELECT history('log_h');
ROLLBACK;

-- The definition has the new name already.
BEGIN;
ALTER TABLE log RENAME v TO w;
SELECT scd2.define('log_h', source => 'log', key => 'id', updated_at => 'at', check_cols => 'w');
SELECT refused($$CALL scd2.merge('log_h')$$);
ROLLBACK;

-- Under its new name, a column that was ignored would be tracked.
SELECT scd2.define('log_h', source => 'log', key => 'id', updated_at => 'at', ignore_cols => 'seen', force => true);
ALTER TABLE log RENAME seen TO last_seen;
SELECT refused($$CALL scd2.merge('log_h')$$);
ALTER TABLE log RENAME last_seen TO seen;

-- A column that comes back without its values would wipe the stored ones, whenever their days are merged again.
CREATE TABLE back (id int, v int, at date, ends date, tier text);
INSERT INTO back VALUES (1, 1, '2025-03-01', '2025-03-05', 'gold'), (1, 1, '2025-03-05', NULL, 'tin');
SELECT inserted FROM unnest('{log,dumps,periods}'::text[]) s,
     scd2.apply(scd2.define('back_' || s, source => 'back', key => 'id', updated_at => 'at', strategy => s,
                            valid_until => CASE s WHEN 'periods' THEN 'ends' END));
CREATE VIEW back_runs AS
SELECT s, left(refused(format('CALL scd2.merge(%L)', 'back_' || s)), 50) FROM unnest('{log,dumps,periods}'::text[]) s;

-- It may leave and come back between two runs. With its values put back, the runs go on.
ALTER TABLE back DROP tier, ADD tier text DEFAULT 'tin';
TABLE back_runs;
UPDATE back SET tier = 'gold' WHERE at = '2025-03-01';
TABLE back_runs;

ALTER TABLE back DROP tier;
TABLE back_runs;
ALTER TABLE back ADD tier text;
TABLE back_runs;
SELECT refused($$CALL scd2.merge('back_log')$$);

-- Force is needed once.
BEGIN;
CALL scd2.merge('back_log', force => true);
CALL scd2.merge('back_log');
ROLLBACK;

-- Under another name it does no harm.
ALTER TABLE back RENAME tier TO new_tier;
INSERT INTO back (id, v, at) VALUES (2, 1, '2025-03-01'), (2, 1, '2025-03-05');
CALL scd2.merge('back_log');
CALL scd2.merge('back_dumps');
SELECT history('back_log', 'tier') UNION ALL SELECT history('back_dumps', 'tier');
