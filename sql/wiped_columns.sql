-- A column that has lost its values, where the catalog shows no change.
\a\t
CALL begin_test('wiped_columns');
SET client_min_messages = warning;
CREATE TABLE log AS
SELECT id, 'v' || day AS v, 'tier ' || day AS tier, NULL::text AS mail, mar(day) AS at
FROM generate_series(1, 12) id, generate_series(1, 3) day;
UPDATE log SET mail = 'new' WHERE at = mar(3);
CREATE FUNCTION hidden() RETURNS TABLE (id int, v text, tier text, mail text, at timestamptz)
LANGUAGE plpgsql STABLE AS 'BEGIN RETURN QUERY TABLE log; END';
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', overwrite_cols => 'mail');
SELECT scd2.define('behind', source_query => 'SELECT * FROM hidden()', key => 'id', updated_at => 'at');
CALL scd2.merge('h');
CALL scd2.merge('behind');

-- Corrections pass, though no row of their day has a value in overwrite_cols.
UPDATE log SET tier = NULL WHERE at = mar(1) AND id > 1;
CALL scd2.merge('h');
CALL scd2.merge('behind', mar(1), mar(2));

-- The table is made anew, and only its new rows have the column's values.
CREATE TABLE anew AS SELECT id, v, NULL::text AS tier, mail, at FROM log;
DROP TABLE log;
ALTER TABLE anew RENAME TO log;
INSERT INTO log VALUES (1, 'v4', 'tier 4', 'new', mar(4));
SELECT refused($$CALL scd2.merge('h')$$);
SELECT left(refused($$CALL scd2.merge('behind')$$), 70);
SELECT left(refused($$CALL scd2.merge('behind', mar(2), mar(3))$$), 70);
SELECT count(tier) FROM h;
CALL scd2.merge('h', force => true);
CALL scd2.merge('h');
SELECT count(tier) FROM h;

-- Periods are read whole, and judged alike.
CREATE TABLE contracts AS SELECT id, 'gold' AS tier, mar(1) AS since, mar(5) AS until FROM generate_series(1, 12) id;
SELECT scd2.define('p', source => 'contracts', key => 'id', strategy => 'periods', updated_at => 'since',
                   valid_until => 'until');
CALL scd2.merge('p');
UPDATE contracts SET tier = NULL;
SELECT left(refused($$CALL scd2.merge('p')$$), 70);

-- A column that changes without starting a version.
UPDATE log SET mail = NULL;
SELECT left(refused($$CALL scd2.merge('h')$$), 70);
