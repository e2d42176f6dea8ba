-- A catch-up skips the pages of a table that have not changed, and no change gets past it that way.
\a\t
CALL begin_test('page_skipping');
SET client_min_messages = warning;
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE log (id int, v text, mood mood, at timestamptz) WITH (fillfactor = 10, autovacuum_enabled = off);
CREATE INDEX ON log (at);

-- Each row has a page of its own, and each day a hundred.
CREATE VIEW rows AS
SELECT n % 100 AS id, rpad(n::text, 500) AS v, 'calm'::mood AS mood, mar(1 + n / 100) AS at
FROM generate_series(0, 399) n;
INSERT INTO log TABLE rows;
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at', prune => true));
CREATE FUNCTION catch_up(target regclass DEFAULT 'h') RETURNS text LANGUAGE sql AS $$
    SELECT format('%s: %s written', brief(tstzmultirange(range)), inserted + updated + deleted) FROM scd2.apply(target)
$$;
-- Extension only
-- The rows that a catch-up reads from a table, whatever for.
CREATE FUNCTION rows_scanned(tab regclass, target regclass DEFAULT 'h') RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := pg_stat_get_xact_tuples_returned(tab);
BEGIN
    PERFORM scd2.apply(target);
    RETURN pg_stat_get_xact_tuples_returned(tab) - before;
END $$;

-- Setting hint bits can move LSNs once.
SELECT catch_up();
SELECT rows_scanned('log') < 10;

-- The cache may be lost, and is hidden from others.
DELETE FROM scd2_engine.page_digests WHERE target = 'h'::regclass;
SELECT rows_scanned('log') >= 400;
SELECT rows_scanned('log') < 10;
SET ROLE pg_monitor;
SELECT count(*) FROM scd2_engine.page_digests;
RESET ROLE;
-- Both editions

-- A deletion that a vacuum has cleaned up.
DELETE FROM log WHERE (id, at) = (7, mar(2));
VACUUM log;
SELECT catch_up();

-- A subtransaction's row, kept or rolled back after a run has seen it.
BEGIN;
SAVEPOINT kept;
UPDATE log SET v = 'kept' WHERE (id, at) = (1, mar(1));
RELEASE kept;
SAVEPOINT undone;
UPDATE log SET v = 'undone' WHERE (id, at) = (1, mar(3));
SELECT catch_up();
ROLLBACK TO undone;
COMMIT;
SELECT catch_up();

-- These change values, and no page.
ALTER TABLE log ADD w int DEFAULT 1;
SELECT catch_up();
ALTER TABLE log DROP w, ADD w int DEFAULT 2;
SELECT brief(tstzmultirange(range)), updated FROM scd2.apply('h', force => true);
ALTER TYPE mood RENAME VALUE 'calm' TO 'serene';
SELECT catch_up();
ALTER TYPE mood RENAME VALUE 'serene' TO 'calm';
SELECT catch_up();

-- A rewrite changes every page, and no value.
VACUUM FULL log;
SELECT catch_up();

-- An unlogged table's pages have no LSN.
ALTER TABLE log SET UNLOGGED;
SELECT catch_up();
UPDATE log SET v = 'unlogged' WHERE (id, at) = (1, mar(2));
SELECT catch_up();

-- After a TRUNCATE in the transaction that made a table, its file and its rows' places and xmin all repeat.
BEGIN;
CREATE TABLE fresh WITH (fillfactor = 10) AS TABLE rows;
SELECT catch_up(scd2.define('fresh_h', source => 'fresh', key => 'id', updated_at => 'at'));
TRUNCATE fresh;
INSERT INTO fresh SELECT id, v, 'cross', at FROM rows;
SELECT catch_up('fresh_h');
COMMIT;

-- A function can be replaced.
CREATE FUNCTION is_gone(id int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN false; END';
SELECT catch_up(scd2.define('ended', source => 'fresh', key => 'id', updated_at => 'at',
                            deleted_when => 'is_gone(id) AND at = mar(4)'));
CREATE OR REPLACE FUNCTION is_gone(id int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN id = 1; END';
SELECT inserted, deleted FROM scd2.apply('ended', force => true);

-- Partitions come and go.
CREATE TABLE parted (LIKE rows) PARTITION BY RANGE (at);
ALTER TABLE fresh RENAME TO recent;
ALTER TABLE parted ATTACH PARTITION recent FOR VALUES FROM (mar(1)) TO (mar(9));
SELECT catch_up(scd2.define('parted_h', source => 'parted', key => 'id', updated_at => 'at', prune => true));
CREATE TABLE newer AS SELECT mar(9) AS at, 'calm'::mood AS mood, 'new' AS v, 1 AS id;
ALTER TABLE parted ATTACH PARTITION newer FOR VALUES FROM (mar(9)) TO (mar(10));
SELECT catch_up('parted_h');
ALTER TABLE parted DETACH PARTITION newer;
SELECT catch_up('parted_h');
-- Extension only
SELECT rows_scanned('recent', 'parted_h') < 10;

-- The cache goes with its target.
DROP TABLE parted_h;
SELECT count(*) FROM scd2_engine.page_digests p WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = p.target);
