-- Input that could mean two things is refused, or gets a warning.
\a\t
SET client_min_messages = warning;
CALL begin_test('doubts');

-- "*" leaves out what an expression mentions. Where that is more than a flag, the user must choose.
CREATE TABLE s (id int, status text, doc jsonb, gone boolean, name text);
INSERT INTO s VALUES (1, 'trial', '{"at": "2025-03-01"}', false, 'x');
\set define 'SELECT scd2.define(''h'', source => ''s'', key => ''id'', strategy => ''check'''
\set define :define ', deleted_when => $$gone OR status = ''closed''$$'
:define, loaded_at => $$(doc ->> 'at')::date$$);
:define, loaded_at => $$(doc ->> 'at')::date$$, check_cols => 'STATUS, *', ignore_cols => 'doc');
SELECT check_cols FROM scd2.definitions WHERE target = 'h'::regclass;
SELECT tracked FROM scd2.stored_form('h');
CALL scd2.merge('h', as_of => mar(1));
UPDATE s SET status = 'paid';
CALL scd2.merge('h', as_of => mar(2));
SELECT history('h', 'status');

-- A log that is overwritten: the flag is set, and the time stays or only loaded_at moves.
CREATE TABLE log (id int, v text, gone boolean, seq int, loaded timestamptz, at timestamptz);
INSERT INTO log VALUES (1, 'a', false, 1, mar(1), mar(1)), (2, 'z', false, 1, mar(1), mar(1));
SELECT scd2.define('log_h', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'gone', order_by => 'seq',
                   loaded_at => 'loaded');
CALL scd2.merge('log_h');
BEGIN;
UPDATE log SET gone = true, loaded = mar(2) WHERE id = 1;
SELECT refused($$CALL scd2.merge('log_h')$$);
SELECT action FROM scd2.diff(NULL::log_h);
SELECT deleted FROM scd2.apply('log_h', prune => true);
ROLLBACK;
-- It is a true deletion if order_by puts it later, or if the version's row is still there.
BEGIN;
UPDATE log SET gone = true, seq = 2 WHERE id = 1;
INSERT INTO log VALUES (2, NULL, true, 1, mar(2), mar(1));
SELECT deleted FROM scd2.apply('log_h');
ROLLBACK;

-- A catch-up that goes by marks cannot place a row without a time.
CREATE TABLE timed (id int, v text, at timestamptz);
INSERT INTO timed VALUES (1, 'a', mar(1));
SELECT scd2.define('timed_h', source => 'timed', key => 'id', updated_at => 'at', lookback => '1 day');
CALL scd2.merge('timed_h');
INSERT INTO timed VALUES (1, 'b', NULL), (2, 'c', NULL), (1, 'd', mar(2));
CALL scd2.merge('timed_h');
SELECT history('timed_h');
DELETE FROM timed WHERE at IS NULL;

-- Nor can a run place a stored row without a start, by a scan or by any kind of index. Other keys go on.
INSERT INTO timed_h (id, v) VALUES (1, 'unplaced');
INSERT INTO timed_h SELECT id, 'x', mar(1), mar(1) FROM generate_series(10, 2000) id;
ANALYZE timed_h;
SELECT refused($$CALL scd2.merge('timed_h', mar(2), mar(3))$$);
SELECT refused($$CALL scd2.merge('timed_h', mar(2), mar(3), prune => true)$$);
DROP INDEX timed_h_id_valid_from_idx;
CREATE INDEX ON timed_h (id, valid_from NULLS FIRST);
SELECT refused($$CALL scd2.merge('timed_h', mar(2), mar(3))$$);
INSERT INTO timed VALUES (2, 'e', mar(5));
SELECT inserted FROM scd2.apply('timed_h', mar(5), mar(6));

-- Stored SQL reads dates and intervals as its author's session did.
SET DateStyle = 'ISO, DMY';
SET IntervalStyle = 'sql_standard';
CREATE TABLE raw AS SELECT 1 AS id, '-1 2:00:00' AS wait, '04/03/25' AS at;
CREATE VIEW parsed AS SELECT id, extract(epoch FROM wait::interval)::int AS v, at::date FROM raw;
SELECT scd2.define('parsed_h', source => 'parsed', key => 'id', updated_at => 'at');
SET DateStyle = 'ISO, MDY';
SET IntervalStyle = 'postgres';
CALL scd2.merge('parsed_h');
SELECT history('parsed_h');
SELECT date_order, interval_style FROM scd2.definitions WHERE target = 'parsed_h'::regclass;

-- A bound must read alike in every order.
SELECT refused($$CALL scd2.merge('parsed_h', '03/04/25')$$);
SELECT refused($$CALL scd2.merge('h', as_of => '25-03-04')$$);
SELECT refused($$SELECT scd2.define('x', source => 'timed', key => 'id', updated_at => 'at', begin_at => '1-Mar-25')$$);
SELECT rows_read FROM scd2.apply('parsed_h', '4 March 2025', '20250305');

-- A placeholder date does not make a batch of every month since.
CREATE TABLE old AS SELECT 1 AS id, at FROM unnest('{0001-01-01,2024-01-15,2024-04-15}'::date[]) at;
SELECT scd2.define('old_h', source => 'old', key => 'id', updated_at => 'at');
SELECT range_start::date, range_end::date FROM scd2.batches('old_h');
SELECT count(*) FROM scd2.batches('old_h', '2020-01-01', '2024-01-01');
