-- Keys and values that a collation holds equal, in a source that keeps the target's order.
\a\t
SET client_min_messages = warning;
CALL begin_test('page_scans_collations');
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE present (id text COLLATE any_case, v text COLLATE any_case);
INSERT INTO present SELECT 'key ' || n, 'value' FROM generate_series(100, 499) n;
SELECT scd2.define('h', source => 'present', key => 'id', strategy => 'check', hard_deletes => 'invalidate');
SELECT inserted FROM scd2.apply('h', as_of => mar(1));

TRUNCATE present;
INSERT INTO present
SELECT CASE WHEN n % 50 = 0 THEN 'KEY ' ELSE 'key ' END || n,
       CASE n WHEN 250 THEN 'other' WHEN 260 THEN 'VALUE' ELSE 'value' END
FROM generate_series(100, 499) n;
SELECT inserted, updated, deleted FROM scd2.apply('h', as_of => mar(2));
SELECT id, v, brief(valid_from), brief(valid_to) FROM h WHERE valid_to IS NOT NULL OR valid_from > mar(1) ORDER BY 3;
