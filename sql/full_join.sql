-- Timelines with full_join, and scd2.changes and scd2.states on a timeline.
\a\t
CALL begin_test('full_join');
SET client_min_messages = warning;
CREATE TABLE names (person int, name varchar(3), at timestamptz);
CREATE TABLE towns (person int, town text, at timestamptz);
CREATE TABLE phones (owner bigint, phone text, at date);
CREATE TABLE mayors (town text, mayor text, at timestamptz);
INSERT INTO names VALUES (1, 'n', mar(3)), (1, NULL, mar(5)), (1, 'm', mar(8)), (3, 'o', mar(1));
INSERT INTO towns VALUES (1, 'Oslo', mar(1)), (1, NULL, mar(6)), (2, 'Lima', mar(2)), (NULL, 'None', mar(1));
INSERT INTO phones VALUES (2, '+51', '2025-03-01'), (4, '+47', '2025-03-04');
INSERT INTO mayors VALUES ('Lima', '!', mar(3)), ('Bonn', '?', mar(1));
SELECT sum(inserted)
FROM (VALUES ('name', 'person'), ('town', 'person'), ('phone', 'owner'), ('mayor', 'town')) h (v, k),
     scd2.apply(scd2.define(v || '_h', source => v || 's', key => k, updated_at => 'at', check_cols => v,
                            deleted_when => v || ' IS NULL'));

-- A history with the first one's key adds keys and time. Where neither has a version there is no row.
SELECT scd2.create_timeline('people', 'name_h, town_h', full_join => true);
SELECT history('people', 'concat(name, town)', 'person');

-- The key may have another name, and come by way of another history. One with another key adds nothing.
SELECT scd2.create_timeline('all_four', 'name_h n, town_h t, phone_h p, mayor_h m', join_on => '{"p": "(t.person)"}',
                            full_join => true);
SELECT history('all_four', 'concat(name, town, phone, mayor)', 'person');
SELECT refused($$SELECT scd2.timeline('town_h, mayor_h', full_join => true)$$);
SELECT refused($$SELECT scd2.timeline('name_h, phone_h', join_on => '{"phone_h": "person + 1"}', full_join => true)$$);

-- It stays a full join when it follows a new, wider or renamed column.
ALTER TABLE names ADD nick text, ALTER name TYPE text, ALTER person TYPE bigint;
INSERT INTO names VALUES (3, 'long', mar(9), 'L');
SELECT scd2.set_option('name_h', 'check_cols', 'name, nick'::text, force => true);
CALL scd2.merge('name_h');
ALTER TABLE towns RENAME person TO resident;
CALL scd2.rename_column('town_h', 'person', 'resident');
SELECT history('all_four', 'concat(name, town, phone, mayor, nick)', 'person');

-- Changes and states.
SELECT brief(changed_at), action, changed, (old_version).name, (new_version).name, (new_version).town
FROM scd2.changes(NULL::people, key_filter => 'person = 1') ORDER BY changed_at;
SELECT brief(changed_at), action, changed, (new_version).person
FROM scd2.changes(NULL::people, mar(2), mar(9), net => true) ORDER BY changed_at;
SELECT brief(bucket_start), string_agg(concat((version).name, (version).town), ' ' ORDER BY (version).person)
FROM scd2.states(NULL::people, mar(4), mar(7)) GROUP BY bucket_start ORDER BY bucket_start;
SELECT refused($$SELECT * FROM scd2.changes(NULL::people, key_filter => 'town IS NULL')$$);
CREATE VIEW mine AS TABLE people;
SELECT refused($$SELECT * FROM scd2.states(NULL::mine, mar(1), mar(2))$$);

-- A condition that its owner has put among the probes makes the view the owner's.
SELECT scd2.create_timeline('edited', 'name_h, phone_h', 'phone', '{"phone_h": "person"}');
SELECT regexp_replace(pg_get_viewdef('edited'), 'UNION ALL', $$AND "column 2.2" <> '' \&$$) AS edited \gset
CREATE OR REPLACE VIEW edited AS :edited
SELECT refused($$SELECT * FROM scd2.changes(NULL::edited)$$);

-- Stored, it has rows that are not the first history's, so an erasure does not take it for a copy.
SELECT inserted FROM scd2.apply(scd2.define('stored', source => 'people', key => 'person', strategy => 'periods',
                                            updated_at => 'valid_from', valid_until => 'valid_to'));
DELETE FROM names WHERE person = 1;
SELECT refused($$CALL scd2.erase('name_h', 'person = 1')$$);
