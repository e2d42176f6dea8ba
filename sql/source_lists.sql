-- Several sources for one target.
\a\t
CALL begin_test('source_lists');
CREATE DOMAIN required AS text NOT NULL;
CREATE TABLE shop (id int, v varchar(5), at date, till required);
CREATE TABLE web (at timestamptz, agent text, v text, id bigint);
INSERT INTO shop VALUES (1, 'a', '2025-03-01', 't1'), (1, 'c', '2025-03-20', 't2');
INSERT INTO web VALUES (mar(2), 'lynx', 'b', 1);

-- Columns are aligned by name, and types resolve as in UNION.
SELECT scd2.define('h', source => 'shop, web', key => 'id', updated_at => 'at', column_names => '{"source": "origin"}');
SELECT columns_of('h');
SET TimeZone = 'Asia/Tokyo';
CALL scd2.merge('h');
SET TimeZone = 'UTC';
SELECT history('h', $$concat_ws('/', v, till, agent, origin)$$);

-- Each has its own mark, so one that lags is not passed over.
INSERT INTO web VALUES (mar(5), 'curl', 'slow', 1);
CALL scd2.merge('h');
SELECT history('h');

-- One that joins later is read from its start.
CREATE TABLE phone AS SELECT 2 AS id, 'old' AS v, mar(-100) AS at;
SELECT scd2.define('h', source => 'shop, web, phone', key => 'id', updated_at => 'at',
                   column_names => '{"source": "origin"}');
CALL scd2.merge('h');
SELECT history('h WHERE id = 2');

-- The source may be part of the key.
SELECT scd2.define('apart', source => '{shop,web}', key => 'origin, id', updated_at => 'at',
                   column_names => '{"source": "origin"}');
CALL scd2.merge('apart', key_filter => $$origin LIKE '%web'$$);
CALL scd2.merge('apart');
SELECT history('apart', key => 'origin');

CREATE TABLE clash (id uuid, at date);
SELECT refused($$SELECT scd2.define('bad', source => 'shop, clash', key => 'id', updated_at => 'at')$$);
SELECT refused($$SELECT scd2.define('bad', source_query => 'TABLE web', key => 'id', updated_at => 'at',
                                    column_names => '{"source": "origin"}')$$);
