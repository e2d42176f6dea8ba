-- Periods that would hardly give the history that was meant.
\a\t
CALL begin_test('period_warnings');

-- A period that has become empty is skipped. That would leave its version only if none begins before it.
CREATE TABLE contracts (id int, v text, starts timestamptz, ends timestamptz);
INSERT INTO contracts VALUES (1, 'only', mar(1), NULL), (NULL, 'first', mar(1), mar(5)), (NULL, 'next', mar(5), NULL),
                             (3, 'first', mar(1), mar(5)), (3, 'next', mar(5), mar(7)), (3, 'last', mar(7), NULL),
                             (4, 'never', mar(2), mar(2));
SELECT scd2.define('h', source => 'contracts', key => 'id', strategy => 'periods', updated_at => 'starts',
                   valid_until => 'ends', prune => false);
CALL scd2.merge('h');
UPDATE contracts SET ends = starts WHERE id = 1 OR id = 3 AND v = 'next';
SELECT refused($$CALL scd2.merge('h')$$);
CALL scd2.merge('h', force => true);
SELECT history('h');
CALL scd2.merge('h', prune => true, key_filter => 'id = 1');
UPDATE contracts SET ends = starts WHERE id IS NULL AND v = 'first';
CALL scd2.merge('h', key_filter => 'id = 3');
SELECT refused($$CALL scd2.merge('h')$$);
CALL scd2.merge('h', prune => true);
CALL scd2.merge('h');
SELECT history('h');

-- An end such as 9999-12-31 means "open" however few rows have it, also in a row that another overlaps, and in a source
-- that is large enough to be sampled.
INSERT INTO contracts VALUES (5, 'far', mar(1), '9999-12-31'), (5, 'offer', mar(2), mar(3));
SELECT refused($$SELECT scd2.define('far', source => 'contracts', key => 'id', updated_at => 'starts',
                                    valid_until => 'ends')$$);
BEGIN;
INSERT INTO contracts
SELECT id, 'v', mar(day), mar(day + 1) FROM generate_series(10, 10010) id, generate_series(1, 2) day;
SELECT refused($$CALL scd2.merge('h')$$) ~ '9999-12-31';
ROLLBACK;
SELECT scd2.set_option('h', 'valid_to_current', '9999-12-31');
CALL scd2.merge('h');
SELECT v FROM h WHERE id = 5 AND valid_to = '9999-12-31';

-- Another history as the source, whose markers would pass for versions.
CREATE TABLE log (id int, v text, gone boolean, at timestamptz);
INSERT INTO log VALUES (1, 'a', false, mar(1)), (1, NULL, true, mar(4));
SELECT scd2.define('marked', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'gone',
                   hard_deletes => 'new_record');
CALL scd2.merge('marked');
\set define 'SELECT scd2.define(''copied'', source => ''marked'', key => ''id'', strategy => ''periods'''
\set define :define ', updated_at => ''valid_from'', valid_until => ''valid_to'''
:define);
:define, deleted_when => 'is_deleted');
CALL scd2.merge('copied');
SELECT history('copied');
