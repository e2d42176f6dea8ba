-- The columns and ids of dbt's snapshots.
\a\t
CALL begin_test('dbt_layout');
CREATE TABLE orders (id int, v text, at timestamp);
INSERT INTO orders VALUES (1, 'a', '2025-03-01'), (2, 'x', '2025-03-01 08:30:00.25');
SELECT scd2.define('h', source => 'orders', key => 'id', updated_at => 'at', strategy => 'timestamp', layout => 'dbt',
                   hard_deletes => 'new_record', valid_to_current => '9999-12-31');
SELECT columns_of('h');
CALL scd2.merge('h', as_of => mar(2));
SELECT bool_and(dbt_scd_id = md5(id || '|' || at)), bool_and(dbt_updated_at = at) FROM h;

-- One marker however many runs miss the key, and a new id for a row that comes back as it was.
DELETE FROM orders WHERE id = 1;
SELECT inserted FROM generate_series(3, 5) day, scd2.apply('h', as_of => mar(day));
INSERT INTO orders VALUES (1, 'a', '2025-03-01');
SELECT inserted FROM generate_series(6, 7) day, scd2.apply('h', as_of => mar(day));
SELECT history('h WHERE id = 1', 'dbt_is_deleted', prefix => 'dbt_');
SELECT count(*), count(DISTINCT dbt_scd_id) FROM h;

-- With no updated_at, the time of the run stands in, without a zone.
SELECT scd2.define('checked', source => 'orders', key => 'id, v', strategy => 'check', layout => 'dbt',
                   time_zone => 'Asia/Tokyo', column_names => '{"dbt_valid_to": "ended"}');
CALL scd2.merge('checked', as_of => mar(2));
SELECT columns_of('checked');
SELECT id, dbt_valid_from, dbt_updated_at, dbt_scd_id = md5(id || '|' || v || '|2025-03-02 09:00:00')
FROM checked ORDER BY id;

-- Keys whose joined text would collide get ids of their own. The others keep dbt's.
CREATE TABLE pairs (a text, b text, at timestamp DEFAULT '2025-03-01');
INSERT INTO pairs VALUES ('p', 'q'), ('p', NULL), ('p', ''), ('p|q', 'r'), ('p', 'q|r'), ('p-q', 'r'), ('p', 'q-r');
SELECT inserted FROM (VALUES ('listed', NULL), ('joined', $$a || '-' || b$$)) t (name, expression),
     scd2.apply(scd2.define(name, source => 'pairs', key => 'a, b', updated_at => 'at', strategy => 'timestamp',
                            layout => 'dbt', scd_id_key => expression));
SELECT (a, b), dbt_scd_id = md5(concat(a, '|', b, '|', at)) FROM listed ORDER BY (a, b)::text COLLATE "C";
SELECT dbt_scd_id = md5('p-q|' || at) FROM joined WHERE (a, b) = ('p', 'q');
SELECT (SELECT count(DISTINCT dbt_scd_id) FROM listed), (SELECT count(DISTINCT dbt_scd_id) FROM joined);
SELECT refused(format($$SELECT scd2.define('bad', source => 'pairs', key => 'a', strategy => 'check', layout => 'dbt',
                                           scd_id_key => %L)$$, e))
FROM unnest(ARRAY['a || b', '(SELECT a)', 'source']) e;

-- A table that dbt began goes on, and its rows are not rewritten.
CREATE TABLE begun AS
SELECT *, 'theirs' || id AS dbt_scd_id, at AS dbt_updated_at, at AS dbt_valid_from, NULL::timestamp AS dbt_valid_to
FROM orders;
SELECT scd2.define('begun', source => 'orders', key => 'id', updated_at => 'at', strategy => 'timestamp',
                   layout => 'dbt');
UPDATE orders SET v = 'b', at = '2025-03-08' WHERE id = 1;
CALL scd2.merge('begun', as_of => mar(9));
SELECT history('begun', 'left(dbt_scd_id, 7)', prefix => 'dbt_'), left(md5('1|2025-03-08 00:00:00'), 7);

-- The ids of a replayed log do not depend on the order of the runs.
CREATE TABLE feed AS SELECT 1 AS id, day = 2 AS gone, mar(day) AS at FROM generate_series(1, 3) day;
SELECT scd2.define(t, source => 'feed', key => 'id', updated_at => 'at', strategy => 'log', layout => 'dbt',
                   deleted_when => 'gone', hard_deletes => 'new_record')
FROM unnest(ARRAY['at_once', 'by_day']) t;
CALL scd2.merge('at_once');
SELECT sum(inserted) FROM unnest(ARRAY[3, 2, 1]) day, scd2.apply('by_day', mar(day), mar(day + 1));
SELECT differences('TABLE at_once', 'TABLE by_day');
