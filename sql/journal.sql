-- keep_past: scd2.known_at, scd2.journal, edits by hand, and what scd2.runs says of a run.
\a\t
CALL begin_test('journal');
SET client_min_messages = warning;
CREATE TABLE moments (name text, at timestamptz, run bigint, rows text[]);
CREATE PROCEDURE moment(name text) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO moments
    SELECT name, clock_timestamp(), (SELECT max(run_id) FROM scd2.runs WHERE target = 'h'::regclass),
           ARRAY(SELECT concat_ws(' ', sk, id, v, twice, valid_from, valid_to) FROM h ORDER BY 1);
END $$;
CREATE FUNCTION at(moment text) RETURNS timestamptz STABLE RETURN (SELECT at FROM moments WHERE name = moment);
CREATE FUNCTION wrong_moments(OUT result text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE $q$SELECT format('%s of %s', count(*) FILTER (WHERE m.rows <> ARRAY(
                                 SELECT concat_ws(' ', sk, id, v, twice, valid_from, valid_to)
                                 FROM scd2.known_at(NULL::h, m.at) ORDER BY 1)), count(*)) FROM moments m$q$
    INTO result;
END $$;
CREATE FUNCTION since(moment text, filter text DEFAULT NULL) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT concat_ws(' ', r.kind, j.action, (j.stored).v || '[' || brief((j.stored).valid_from) || ',',
                     brief((j.stored).valid_to), '->', (j.version).v || '[' || brief((j.version).valid_from) || ',',
                     brief((j.version).valid_to))
    FROM scd2.journal(NULL::h, (SELECT run FROM moments WHERE name = moment), filter) j
    JOIN scd2.runs r ON (r.target, r.run_id) = ('h'::regclass, j.run_id) ORDER BY j.run_id, 1;
END $$;

CREATE TABLE log (id int, v text, doc json, at timestamptz);
CREATE TABLE h (sk int GENERATED ALWAYS AS IDENTITY, LIKE log, twice text GENERATED ALWAYS AS (v || v) STORED,
                valid_from timestamptz, valid_to timestamptz);
CREATE FUNCTION keep(past text) RETURNS regclass
RETURN scd2.define('h', source => 'log', key => 'id', updated_at => 'at', keep_past => past, keep_undo => 2);
SELECT refused(format('SELECT keep(%L)', past)) FROM unnest('{90,-1 day,always}'::text[]) past;
SELECT keep('forever');
CALL moment('empty');

-- A first load writes no entries, and shows as inserts.
INSERT INTO log VALUES (1, 'a', '{ }', mar(1)), (1, 'c', NULL, mar(9)), (NULL, 'z', '[]', mar(1));
CALL scd2.merge('h');
CALL moment('loaded');
SELECT count(*) FROM h__journal WHERE scd2_action <> 'run';

INSERT INTO log VALUES (1, 'b', NULL, mar(5));
SET scd2.note = 'ticket 12';
CALL scd2.merge('h');
RESET scd2.note;
CALL moment('corrected');
UPDATE h SET v = 'y' WHERE id IS NULL;
UPDATE h SET v = 'none' WHERE false;
CALL moment('edited');
INSERT INTO log VALUES (3, 'x', NULL, mar(20));
CALL scd2.merge('h');
CALL moment('mistaken');
DELETE FROM h WHERE v = 'c';
CALL moment('deleted');
-- Undo passes over the edit.
CALL scd2.undo('h');
CALL moment('undone');
SELECT wrong_moments();
SELECT since('empty');
SELECT since('loaded', 'id IS NULL');
SELECT history($$scd2.known_at(NULL::h, at('loaded'), 'id = 1')$$);
SELECT kind, status, inserted, updated, deleted, run_by = session_user, note FROM scd2.runs
WHERE target = 'h'::regclass ORDER BY run_id;
SELECT last_run_at < at('mistaken') FROM scd2.status WHERE target = 'h'::regclass;
SELECT left(refused($$SELECT scd2.known_at(NULL::h, now(), 'v = ''a''')$$), 5);
SELECT refused($$SELECT scd2.known_at(NULL::h, NULL::timestamptz)$$);

-- Columns come, go, widen and change names, through a run or by hand. Readers do not wait for the journal to follow.
ALTER TABLE log ADD extra int, ALTER id TYPE bigint;
INSERT INTO log VALUES (5000000000, 'big', NULL, mar(21), 1);
CALL scd2.merge('h', mar(21), mar(22));
CALL moment('widened');
ALTER TABLE h ADD note text DEFAULT 'old', ADD serial_number serial, DROP doc;
ALTER TABLE log DROP doc;
SELECT wrong_moments();
UPDATE h SET note = 'new', extra = 2 WHERE v = 'big';
CALL moment('noted');
ALTER TABLE h RENAME note TO remark;
ALTER TABLE h ADD note int, ALTER extra TYPE numeric;
SELECT remark, note, extra FROM scd2.known_at(NULL::h, at('widened'), 'id > 9');
ALTER TABLE log RENAME extra TO more;
CALL scd2.rename_column('h', 'extra', 'more');
SELECT remark, note, more FROM scd2.known_at(NULL::h, at('widened'), 'id > 9');
SELECT columns_of('h__journal');
SELECT refused($$ALTER TABLE h ALTER remark DROP DEFAULT, ALTER remark TYPE int USING 0; DELETE FROM h$$);

-- Rows with one start, a TRUNCATE, and a second first load.
BEGIN;
DO $$ BEGIN EXECUTE (SELECT 'DROP INDEX ' || indexrelid::regclass FROM pg_index WHERE indrelid = 'h'::regclass); END $$;
INSERT INTO h (id, v, valid_from) VALUES (7, 'twin', mar(1)), (7, 'twin', mar(1));
CALL moment('twins');
UPDATE h SET v = 'one' WHERE sk = (SELECT max(sk) FROM h);
UPDATE h SET v = 'other' WHERE v = 'one';
TRUNCATE h;
CALL moment('truncated');
CALL scd2.merge('h');
CALL moment('reloaded');
CALL scd2.undo('h');
SELECT wrong_moments(), history('h');
ROLLBACK;

-- erase and expire reach it.
CALL scd2.erase('h', 'id IS NULL', force => true);
CALL scd2.erase('h', 'id = 3', 'v', force => true);
SELECT history($$scd2.known_at(NULL::h, at('mistaken'))$$);
CALL scd2.expire('h', mar(6), force => true);
SELECT history($$scd2.known_at(NULL::h, at('mistaken'), 'id = 1')$$);
SELECT string_agg(DISTINCT v, ' ') FROM h__journal;
SELECT string_agg(kind, ' ' ORDER BY run_id) FROM scd2.runs WHERE target = 'h'::regclass;

-- What is no longer kept is refused.
SELECT keep('1 microsecond');
SELECT count(*) FROM h__journal WHERE scd2_run > 0;
SELECT regexp_replace(refused($$SELECT scd2.known_at(NULL::h, at('widened'))$$), '\d{4}-[^+]*\+00', 'T', 'g');
SELECT regexp_replace(refused($$SELECT since('loaded')$$), 'run \d+', 'run N', 'g');
SELECT differences('TABLE h', 'SELECT * FROM scd2.known_at(NULL::h, clock_timestamp())');

-- Without its triggers, the past has a hole.
SELECT keep('forever');
CALL moment('watched');
ALTER TABLE h DISABLE TRIGGER USER;
SELECT refused($$SELECT scd2.known_at(NULL::h, at('watched'))$$);
SELECT count(*) FROM scd2.apply('h', mar(28), mar(29));
SELECT left(refused($$SELECT scd2.known_at(NULL::h, at('watched'))$$), 50);

SELECT scd2.set_option('h', 'keep_past', NULL);
SELECT refused($$SELECT scd2.known_at(NULL::h, now())$$);
SELECT scd2.forget('h');
SELECT to_regclass('h__journal'), to_regproc('h__journal'), count(*) FROM pg_trigger WHERE tgrelid = 'h'::regclass;

-- Partitions, written directly too, and a trigger that writes a row again.
CREATE TABLE feed AS SELECT 1 AS id, 'a' AS v, mar(1) AS at;
CREATE TABLE parts (LIKE feed, writes int DEFAULT 0, valid_from timestamptz, valid_to timestamptz)
PARTITION BY LIST (valid_to);
CREATE TABLE parts_open PARTITION OF parts FOR VALUES IN (NULL);
CREATE TABLE parts_closed PARTITION OF parts DEFAULT;
SELECT inserted FROM scd2.apply(scd2.define('parts', source => 'feed', key => 'id', updated_at => 'at',
                                            keep_past => '1 day', keep_undo => 1));
CREATE FUNCTION count_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE parts SET writes = writes + 1 WHERE valid_from = NEW.valid_from; RETURN NULL;
END $$;
CREATE TRIGGER count_write AFTER INSERT ON parts FOR EACH ROW EXECUTE FUNCTION count_write();
SELECT clock_timestamp() AS loaded, max(run_id) AS run FROM scd2.runs WHERE target = 'parts'::regclass \gset
INSERT INTO feed VALUES (1, 'b', mar(2));
CALL scd2.merge('parts');
SELECT action, (stored).writes, (version).writes FROM scd2.journal(NULL::parts, :run);
CALL scd2.undo('parts');
SELECT max(run_id) AS run FROM scd2.runs WHERE target = 'parts'::regclass \gset
INSERT INTO parts (id, v, valid_from) VALUES (2, 'x', mar(7)), (3, 'y', mar(8));
SELECT action, (version).v, (version).writes FROM scd2.journal(NULL::parts, :run) ORDER BY 2;
UPDATE parts_open SET v = 'A';
TRUNCATE parts;
SELECT history(format('scd2.known_at(NULL::parts, %L)', :'loaded'), 'v || writes');

-- The journal of a dropped target goes, in the portable edition when the next is defined.
DROP TABLE parts;
SELECT scd2.define('next', source => 'feed', key => 'id', updated_at => 'at');
SELECT to_regclass('parts__journal'), to_regclass('parts__journal_shown'), to_regproc('parts__journal');
