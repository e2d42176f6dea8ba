-- What define does about rows, stored or in the source, that do not fit the options.
\a\t
SET client_min_messages = warning;
CALL begin_test('restating');
CREATE TABLE people (id int, city text, email text, born timestamptz);
CREATE TABLE h (LIKE people, valid_from timestamptz, valid_to timestamptz);
INSERT INTO people VALUES (1, 'Kyiv', 'new', mar(1)), (2, 'Bern', 'z', NULL);
INSERT INTO h VALUES (1, 'Rome', 'old', mar(1), mar(3), mar(5)), (1, 'Kyiv', 'new', mar(1), mar(5), NULL),
                     (2, 'Bern', 'z', NULL, mar(3), NULL);

-- Adopting a table loses no value unless it is forced.
\set define 'SELECT scd2.define(''h'', source => ''people'', key => ''id'', strategy => ''check'''
\set define :define ', overwrite_cols => ''email'', first_valid_from => ''born'''
:define);
:define);
SELECT history('h', 'city || email');
:define, force => true);
SELECT history('h', 'city || email'), inserted + updated FROM scd2.apply('h', as_of => mar(9));

-- Periods that give their last day, and a far date for "open".
CREATE TABLE prices (id int, v text, first_day date, last_day date);
INSERT INTO prices VALUES (1, 'a', '2025-03-01', '2025-03-04'), (1, 'b', '2025-03-05', '9999-12-31');
\set define 'SELECT scd2.define(''prices_h'', source => ''prices'', key => ''id'', strategy => ''periods'''
\set define :define ', updated_at => ''first_day'''
:define, valid_until => 'last_day');
:define, valid_until => 'last_day + 1', valid_to_current => '9999-12-31');
CALL scd2.merge('prices_h');
SELECT v, valid_from, valid_to FROM prices_h ORDER BY 2;

-- One-day gaps look like inclusive ends. One pair of versions that abut settles it; else define says what it assumed.
CREATE TABLE members (id int, v text, at date);
CREATE TABLE members_h (LIKE members, valid_from date, valid_to date);
\set define 'SELECT scd2.define(''members_h'', source => ''members'', key => ''id'', updated_at => ''at'''
\set define :define ', deleted_when => ''false'', force => true'
INSERT INTO members_h
SELECT id, 'a', NULL, make_date(2025, 3, day), make_date(2025, 3, day + 1)
FROM generate_series(1, 2) id, unnest('{1,3}'::int[]) day;
:define);
BEGIN;
:define, valid_to_offset => '1 day');
ROLLBACK;
INSERT INTO members_h VALUES (2, 'b', NULL, '2025-03-04', NULL);
:define, valid_to_offset => '1 day');
SELECT history('members_h');

-- The views that scd2 made follow the stored form, without a warning.
SELECT scd2.create_views('members_h');
:define, valid_to_offset => '1 day', valid_to_current => '9999-12-31');
