-- scd2.create_views.
\a\t
CALL begin_test('views');
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'b', mar(3)), (2, 'x', mar(1)), (2, NULL, mar(3));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'v IS NULL',
                   hard_deletes => 'new_record', valid_to_current => '9999-12-31');
CALL scd2.merge('h');
SELECT scd2.create_views('h');

-- Both hide markers. A version holds from its start up to, but not at, its end.
SELECT id, v FROM h_current;
SELECT brief(t), (SELECT string_agg(v, ' ' ORDER BY id) FROM h_as_of(t))
FROM unnest(ARRAY[mar(0), mar(1), mar(2), mar(3), 'infinity']) t;

-- Dates are read in the definition's zone, and dbt's flag is text.
CREATE VIEW dated AS SELECT id, v, at::date FROM log;
SELECT scd2.define('"Dated"', source => 'dated', key => 'id', updated_at => 'at', deleted_when => 'v IS NULL',
                   hard_deletes => 'new_record', strategy => 'log', layout => 'dbt', time_zone => 'Asia/Tokyo');
CALL scd2.merge('"Dated"');
SELECT scd2.create_views('"Dated"');
SELECT id, v FROM "Dated_current";
SELECT brief(t), (SELECT string_agg(v, ' ' ORDER BY id) FROM "Dated_as_of"(t))
FROM unnest(ARRAY[mar(2, 14), mar(2, 15)]) t;

-- There a value without a zone is that local time, whatever the session's zone, and one with a zone is converted.
SET TimeZone = 'Pacific/Kiritimati';
SELECT (SELECT v FROM "Dated_as_of"(date '2025-03-03') WHERE id = 1),
       (SELECT v FROM "Dated_as_of"(timestamp '2025-03-03') WHERE id = 1),
       (SELECT v FROM "Dated_as_of"('2025-03-03') WHERE id = 1),
       (SELECT v FROM "Dated_as_of"('2025-03-02 23:59') WHERE id = 1),
       (SELECT v FROM "Dated_as_of"('2025-03-03 00:00+14') WHERE id = 1);
SET TimeZone = 'UTC';

-- Domains do not hide that a time has a zone.
CREATE DOMAIN moment AS timestamptz;
CREATE DOMAIN edge AS moment;
CREATE TABLE nested (valid_from edge, valid_to edge);
SELECT inserted
FROM scd2.apply(scd2.define('nested', source => 'log', key => 'id', updated_at => 'at', time_zone => 'Asia/Tokyo'));
SELECT scd2.create_views('nested');
SELECT v FROM nested_as_of(mar(2, 23)) WHERE id = 1;

-- Both follow a new column, and a second call does no harm.
ALTER TABLE log ADD w int DEFAULT 7;
CALL scd2.merge('h', mar(1), mar(9));
SELECT w FROM h_as_of(mar(9)) UNION ALL SELECT w FROM h_current;
SELECT scd2.create_views('h');
SELECT w FROM h_current;

-- In a join the function is inlined, and uses the index.
INSERT INTO log SELECT id, 'a', mar(5) FROM generate_series(3, 5000) id;
CALL scd2.merge('h');
CREATE TABLE facts AS SELECT 1 AS id, mar(2) AS sold;
ANALYZE h, facts;
CREATE FUNCTION scans(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    RETURN QUERY SELECT concat_ws(' ', node ->> 'Node Type', node ->> 'Index Name', node ->> 'Index Cond')
                 FROM jsonb_path_query(plan, 'strict $.** ? (@."Node Type" like_regex "Scan")') node;
END $$;
SELECT scans('SELECT d.v FROM facts f JOIN h_as_of(f.sold) d ON d.id = f.id');

SELECT refused($$SELECT scd2.create_views('log')$$);
SELECT refused($$SELECT scd2.create_views(NULL)$$);
SELECT refused($$SELECT scd2.create_views(scd2.define(repeat('x', 60), source => 'log', key => 'id',
                                                      updated_at => 'at'))$$);
