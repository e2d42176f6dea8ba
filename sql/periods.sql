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
                   valid_until => 'valid_to', order_by => 'rank', ignore_cols => 'rank', prune => false);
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
FROM unnest(ARRAY[$$strategy => 'periods'$$, $$strategy => 'log', valid_until => 'valid_to'$$,
                  $$strategy => 'periods', valid_until => 'rank'$$,
                  $$strategy => 'periods', valid_until => 'valid_to', overwrite_cols => 'v'$$]) options;

-- Inclusive last days in, markers and inclusive ends out.
CREATE TABLE contracts (id int, v text, first_day date, last_day date);
INSERT INTO contracts VALUES (1, 'a', '2025-03-01', '2025-03-02'), (1, 'b', '2025-03-03', '2025-03-03');
SELECT scd2.define('contracts_h', source => 'contracts', key => 'id', strategy => 'periods', updated_at => 'first_day',
                   valid_until => 'last_day + 1', hard_deletes => 'new_record', valid_to_offset => '1 day');
CALL scd2.merge('contracts_h');
SELECT v, valid_from, valid_to, is_deleted FROM contracts_h ORDER BY valid_from;

-- A start of -infinity: first loaded, kept, given up, and reached again.
CREATE TABLE always (id int, v text, starts timestamptz, ends timestamptz);
INSERT INTO always VALUES (1, 'a', '-infinity', mar(3)), (1, 'a', mar(3), mar(5)), (1, 'b', mar(5), NULL),
                          (2, 'c', '-infinity', NULL), (2, 'c', '-infinity', mar(1)), (2, 'd', mar(2), mar(4)),
                          (3, 'e', '-infinity', '-infinity');
SELECT scd2.define('always_h', source => 'always', key => 'id', strategy => 'periods', updated_at => 'starts',
                   valid_until => 'ends', prune => true);
CALL scd2.merge('always_h');
SELECT history('always_h');
SELECT inserted + updated + deleted FROM scd2.apply('always_h');
UPDATE always SET starts = mar(1) WHERE id = 1 AND starts = '-infinity';
UPDATE always SET v = 'x' WHERE v = 'c';
CALL scd2.merge('always_h');
SELECT history('always_h');
UPDATE always SET starts = '-infinity' WHERE starts = mar(1);
CALL scd2.merge('always_h', prune => false);
SELECT history('always_h');
SELECT count(*) FROM scd2.verify('always_h', against_source => true);
INSERT INTO always VALUES (4, 'never', 'infinity', NULL);
SELECT refused($$CALL scd2.merge('always_h')$$);

-- The current rows are those in force now, on the definition's clock, whatever the stored form. These two zones
-- never have the same date.
BEGIN;
CREATE TABLE terms AS
SELECT id, v, today + first_day AS starts, today + last_day + 1 AS ends
FROM (VALUES (1, 'ended', -9, -1), (2, 'ends today', -9, 0), (2, 'next', 1, NULL), (3, 'begins today', 0, 300),
             (4, 'open', -9, NULL), (5, 'to come', 1, NULL)) terms (id, v, first_day, last_day),
     CAST(now() AT TIME ZONE 'Pacific/Kiritimati' AS date) today;
SELECT scd2.define('terms_h', source => 'terms', key => 'id', strategy => 'periods', updated_at => 'starts',
                   valid_until => 'ends', time_zone => 'Pacific/Kiritimati', hard_deletes => 'new_record',
                   valid_to_offset => '1 day', valid_to_current => '9999-12-31');
CALL scd2.merge('terms_h');
SELECT scd2.create_views('terms_h'), scd2.create_views('always_h');
SET TimeZone = 'Pacific/Pago_Pago';
SELECT string_agg(v, ', ' ORDER BY id) FROM terms_h_current;
SELECT string_agg(v, ', ' ORDER BY id) FROM always_h_current;

-- Such views follow their target too.
DELETE FROM always WHERE id = 4;
ALTER TABLE always ADD note text DEFAULT '!';
ALTER TABLE terms ADD note text DEFAULT '!';
CALL scd2.merge('always_h');
CALL scd2.merge('terms_h');
SELECT string_agg(v || note, ', ' ORDER BY id) FROM terms_h_current;
SELECT string_agg(v || note, ', ' ORDER BY id) FROM always_h_current;
COMMIT;
