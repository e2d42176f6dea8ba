-- The past of a target whose partitions come and go, and entries that form no plain sequence.
\a\t
CALL begin_test('journal_parts');
SET client_min_messages = warning;
CREATE TABLE log AS SELECT id, 'a' AS v, mar(1) AS at FROM unnest('{1,11}'::int[]) id;
CREATE TABLE h (LIKE log, valid_from timestamptz, valid_to timestamptz) PARTITION BY RANGE (id);
CREATE TABLE h0 PARTITION OF h FOR VALUES FROM (0) TO (10);
CREATE TABLE h1 PARTITION OF h FOR VALUES FROM (10) TO (20);
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                                            keep_past => 'forever'));
CREATE TABLE moment AS SELECT clock_timestamp() AS at;
CREATE FUNCTION past() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(id || v, ' ' ORDER BY id, v) FROM scd2.known_at(NULL::h, (TABLE moment)));
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RETURN regexp_replace(SQLERRM, ' at \d.*', '');
END $$;
-- An idle run, the past after it, and a new moment.
CREATE FUNCTION run(OUT past text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2.apply('h', mar(20), mar(21));
    past := past();
    UPDATE moment SET at = clock_timestamp();
END $$;

-- A new partition that is written through the target loses nothing, nor does an empty one that goes.
CREATE TABLE h2 PARTITION OF h FOR VALUES FROM (20) TO (30);
INSERT INTO h VALUES (21, 'x', mar(1), mar(1));
UPDATE h SET v = 'b' WHERE id = 21;
SELECT past();
SELECT run();
DELETE FROM h2;
DROP TABLE h2;
SELECT run();
CREATE TABLE h2 PARTITION OF h FOR VALUES FROM (20) TO (30);
INSERT INTO h VALUES (22, 'y', mar(1), mar(1));
SELECT run();
TRUNCATE h2;
DROP TABLE h2;
SELECT past();
SELECT run();

-- A statement on a partition that is newer than the last run.
SELECT run();
CREATE TABLE h3 PARTITION OF h FOR VALUES FROM (30) TO (40);
INSERT INTO h3 VALUES (31, 'c', mar(1), mar(1));
SELECT refused($$SELECT scd2.known_at(NULL::h, now())$$);
SELECT run();
SELECT past();

-- Rows that go with a partition, and come with one. An edit in between hides nothing.
ALTER TABLE h DETACH PARTITION h3;
UPDATE h SET v = 'd' WHERE id = 1;
SELECT past();
SELECT run();
ALTER TABLE h ATTACH PARTITION h3 FOR VALUES FROM (30) TO (40);
SELECT past();
SELECT run();
DROP TABLE h3;
SELECT past();
SELECT run();
SELECT past();

-- Two rows had one place, although an index forbids that by now.
DO $$ BEGIN EXECUTE (SELECT 'DROP INDEX ' || indexrelid::regclass FROM pg_index WHERE indrelid = 'h'::regclass); END $$;
INSERT INTO h VALUES (1, 'twin', mar(1), mar(1));
DELETE FROM h WHERE v = 'd';
CREATE UNIQUE INDEX ON h (id, valid_from) NULLS NOT DISTINCT;
SELECT past();

-- A session that knows the journal to fit still notices a change, also one that a rollback makes.
SELECT run() FROM generate_series(1, 3);
ALTER TABLE h DISABLE TRIGGER scd2_journal_update;
BEGIN;
SELECT run() FROM generate_series(1, 3);
ROLLBACK;
SELECT run();
