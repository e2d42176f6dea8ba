-- Source rows that carry their own end.
\a\t
SET client_min_messages = warning;
CALL begin_test('periods');
CREATE TABLE prices (id int, v text, rank int, valid_from timestamptz, valid_to timestamptz);
INSERT INTO prices VALUES (1, 'a', 0, mar(1), mar(4)), (1, 'a', 0, mar(4), mar(12)), (1, 'sale', 0, mar(6), mar(7)),
                          (1, 'empty', 9, mar(8), mar(8)),
                          (1, 'b', 0, mar(14), 'infinity'), (NULL, 'z', 1, mar(2), NULL),
                          (NULL, 'low', 0, mar(3), mar(5));
SELECT scd2.define('h', source => 'prices', key => 'id', strategy => 'periods', updated_at => 'valid_from',
                   valid_until => 'valid_to', order_by => 'rank');
SELECT columns_of('h');

-- Equal neighbours fold, the later start interrupts unless order_by says otherwise, and uncovered time is a gap.
CALL scd2.merge('h');
SELECT history('h');
SELECT inserted + updated + deleted FROM scd2.apply('h');

-- From a key's earliest start on, the source is the truth. Earlier history and other keys stay.
TRUNCATE prices;
INSERT INTO prices VALUES (1, 'a', 0, mar(10), mar(13)), (1, 'b', 0, mar(14), mar(20));
SELECT action, (version).v FROM scd2.diff(NULL::h) ORDER BY 2;
CALL scd2.merge('h');
SELECT history('h');
SELECT problem, count(*) FROM scd2.verify('h', against_source => true) GROUP BY 1 ORDER BY 1;

-- The guards: a patch that would cut off later versions, a trimmed source, an empty one.
BEGIN;
UPDATE prices SET valid_from = mar(2), valid_to = mar(3), v = 'patch';
SELECT refused($$CALL scd2.merge('h')$$);
ROLLBACK;
SELECT refused($$CALL scd2.merge('h', full_refresh => true)$$);
BEGIN;
DELETE FROM prices;
SELECT refused($$CALL scd2.merge('h', prune => true)$$);
ROLLBACK;
CALL scd2.merge('h', prune => true, key_filter => 'id = 1');
SELECT history('h');

-- Bad rows and calls.
INSERT INTO prices VALUES (2, 'x', 0, mar(1), mar(3)), (2, 'y', 0, mar(1), mar(2));
SELECT refused($$CALL scd2.merge('h')$$);
UPDATE prices SET valid_to = mar(0) WHERE v = 'y';
SELECT refused($$CALL scd2.merge('h')$$);
SELECT refused($$CALL scd2.merge('h', mar(1), mar(2))$$);
SELECT refused($$CALL scd2.merge('h', as_of => mar(2))$$);
SELECT refused(format($$SELECT scd2.define('bad', source => 'prices', key => 'id', updated_at => 'valid_from', %s)$$,
                               options))
FROM unnest(ARRAY[$$strategy => 'periods'$$, $$valid_until => 'valid_to'$$,
                  $$strategy => 'periods', valid_until => 'rank'$$,
                  $$strategy => 'periods', valid_until => 'valid_to', overwrite_cols => 'v'$$]) options;

-- Inclusive last days in, markers and inclusive ends out.
CREATE TABLE contracts (id int, v text, first_day date, last_day date);
INSERT INTO contracts VALUES (1, 'a', '2025-03-01', '2025-03-02'), (1, 'b', '2025-03-03', '2025-03-03');
SELECT scd2.define('contracts_h', source => 'contracts', key => 'id', strategy => 'periods', updated_at => 'first_day',
                   valid_until => 'last_day + 1', hard_deletes => 'new_record', valid_to_offset => '1 day');
CALL scd2.merge('contracts_h');
SELECT v, valid_from, valid_to, is_deleted FROM contracts_h ORDER BY valid_from;
