-- Tables of other tools: inclusive ends, and flags that are letters or numbers.
\a\t
SET client_min_messages = warning;
CALL begin_test('stored_forms');
CREATE TABLE log (id int, v text, gone boolean, at date);
CREATE TABLE h (id int, v text, valid_from date, valid_to date, live char(1), dead smallint);
INSERT INTO h VALUES (1, 'a', '2025-03-01', '2025-03-02', 'N', 0), (1, 'b', '2025-03-03', '2025-03-03', 'N', NULL),
                     (1, 'c', '2025-03-04', '9999-12-31', 'Y', 0);
\set define 'SELECT scd2.define(''h'', source => ''log'', key => ''id'', updated_at => ''at'''
\set define :define ', deleted_when => ''gone'', hard_deletes => ''new_record'', valid_to_current => ''9999-12-31'''
\set define :define ', column_names => ''{"is_current": "live", "is_deleted": "dead"}'''
SELECT refused(:'define' || options || ')')
FROM unnest(ARRAY[$$, flag_values => 'Y,N'$$, $$, valid_to_offset => '1 day'$$,
                  $$, valid_to_offset => '1 day', flag_values => 'J,N'$$,
                  $$, valid_to_offset => '1 hour', flag_values => 'Y,N'$$, $$, valid_to_offset => '1 month'$$,
                  $$, flag_values => 'Y'$$]) options;
:define, valid_to_offset => '1 day', flag_values => ' Y , N');
INSERT INTO log VALUES (1, 'd', false, '2025-03-06'), (1, NULL, true, '2025-03-07');
CALL scd2.merge('h');
CREATE VIEW shown AS
SELECT string_agg(concat_ws('/', v, valid_from - date '2025-02-28', nullif(valid_to, '9999-12-31') - date '2025-02-28',
                            live, dead), ' ' ORDER BY valid_from) FROM h;
TABLE shown;
SELECT count(*) FROM scd2.verify('h');

-- The same as SQL: exclusive ends, and no opinion of the reader's own.
SELECT format('SELECT v, %s, %s, %s, %s FROM h x ORDER BY valid_from', valid_to, is_open, is_marker,
              format(ends_after, $$date '2025-03-03'$$))
AS query FROM scd2.stored_form('h', 'x') \gset
:query;

-- A change of form needs force, and rewrites the rows.
SELECT refused(:'define' || $$, flag_values => 'Y,N')$$);
SET client_min_messages = error;
:define, flag_values => '7,8', force => true);
TABLE shown;
-- Rows that have the new form already stay.
UPDATE h SET valid_to = valid_to - 1 WHERE valid_to < '9999-12-31';
:define, flag_values => '7,8', valid_to_offset => '1 day', force => true);
TABLE shown;
SELECT refused(:'define' || $$, flag_values => '7,8', valid_to_offset => '2 days', force => true)$$);
SET client_min_messages = warning;

-- Events must leave room for the offset.
CREATE TABLE fast (id int, v text, at timestamptz);
INSERT INTO fast VALUES (1, 'a', '2025-03-01 00:00:00'), (1, 'b', '2025-03-01 00:00:00.001');
SELECT scd2.define('fast_h', source => 'fast', key => 'id', updated_at => 'at', valid_to_offset => '1 ms');
CALL scd2.merge('fast_h');
SELECT v, valid_to FROM fast_h ORDER BY valid_from;
INSERT INTO fast VALUES (1, 'c', '2025-03-01 00:00:00.0015');
SELECT refused($$CALL scd2.merge('fast_h')$$);

-- Stored rows are numbered when the column is added, and numbers go on from the oldest.
DELETE FROM fast WHERE v = 'c';
SELECT scd2.define('fast_h', source => 'fast', key => 'id', updated_at => 'at', valid_to_offset => '1 ms',
                   column_names => '{"version_number": "n"}');
UPDATE fast_h SET n = n + 10;
CREATE UNIQUE INDEX ON fast_h (id, n);
INSERT INTO fast VALUES (1, 'first', '2025-02-01');
CALL scd2.merge('fast_h', '2025-02-01', '2025-02-02');
SELECT v, n FROM fast_h ORDER BY valid_from;
UPDATE fast_h SET n = 99 WHERE v = 'a';
SELECT problem, detail FROM scd2.verify('fast_h');
SELECT updated FROM scd2.apply('fast_h', '2025-02-01');
