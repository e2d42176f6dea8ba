-- No call deletes rows of another table through ON DELETE CASCADE.
\a\t
CALL begin_test('cascades');
SET client_min_messages = warning;
CREATE ROLE regress_cascades_owner;
GRANT ALL ON SCHEMA cascades TO regress_cascades_owner;
-- The error without its detail and hint.
CREATE FUNCTION outcome(statement text) RETURNS text RETURN split_part(refused(statement), E'\n', 1);
SET ROLE regress_cascades_owner;
CREATE TABLE log AS SELECT 1 AS id, chr(96 + day) AS v, mar(day) AS at FROM generate_series(1, 3) day;
CREATE TABLE h (sk serial PRIMARY KEY, LIKE log, valid_from timestamptz, valid_to timestamptz);
SELECT inserted
FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v', keep_undo => 1));
CREATE TABLE sales (sk int REFERENCES h ON DELETE CASCADE);
INSERT INTO sales SELECT sk FROM h WHERE v = 'b';
\set prune 'CALL scd2.merge(''h'', mar(1), mar(9), prune => true, force => true)'

-- Whatever makes b go is refused.
UPDATE log SET v = 'a' WHERE v = 'b';
SELECT refused($$CALL scd2.merge('h', mar(1), mar(9))$$);
DELETE FROM log WHERE at = mar(2);
SELECT outcome(:'prune');
SELECT outcome($$CALL scd2.merge('h', full_refresh => true, force => true)$$);
SELECT outcome($$CALL scd2.erase('h', 'id = 1', force => true)$$);
SELECT outcome($$CALL scd2.expire('h', mar(3), force => true)$$);
SELECT outcome($$CALL scd2.undo('h')$$);
SELECT outcome($$UPDATE h SET valid_to = valid_from WHERE v = 'b'; CALL scd2.repair('h')$$);
SELECT history('h'), (SELECT count(*) FROM sales);

-- Versions that nothing refers to may go, and earlier deletions do not count.
BEGIN;
CALL scd2.expire('h', mar(2));
SELECT history('h');
DELETE FROM sales;
INSERT INTO sales SELECT sk FROM h WHERE v = 'c';
:prune;
SELECT history('h'), (SELECT count(*) FROM sales);
ROLLBACK;

-- So may a version whose sales a trigger points elsewhere.
BEGIN;
CREATE FUNCTION repoint() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE cascades.sales SET sk = 1 WHERE sk = OLD.sk;
    RETURN OLD;
END $$;
CREATE TRIGGER repoint BEFORE DELETE ON h FOR EACH ROW EXECUTE FUNCTION repoint();
:prune;
SELECT history('h'), (TABLE sales);
ROLLBACK;

-- A key of the target to itself takes b along with a.
SELECT outcome($$ALTER TABLE h ADD previous_sk int REFERENCES h ON DELETE CASCADE;
                 UPDATE h SET previous_sk = 1 WHERE v = 'b'; CALL scd2.expire('h', mar(2))$$);

-- A server that counts nothing.
RESET ROLE;
SET track_counts = off;
SET ROLE regress_cascades_owner;
SELECT outcome(:'prune');
SELECT outcome($$CALL scd2.expire('h', mar(3))$$);
SELECT outcome($$CALL scd2.erase('h', 'h.id = 1', force => true)$$);
BEGIN;
UPDATE sales SET sk = 3;
:prune;
CALL scd2.expire('h', mar(3));
SELECT history('h'), (SELECT count(*) FROM sales);
ROLLBACK;
RESET ROLE;
DROP TABLE sales;

-- A partitioned table of another role, which the owner may not read.
CREATE TABLE secrets (sk int REFERENCES h ON DELETE CASCADE) PARTITION BY LIST (sk);
CREATE TABLE other_secrets PARTITION OF secrets DEFAULT;
INSERT INTO secrets VALUES (2);
SET ROLE regress_cascades_owner;
SELECT refused($$CALL scd2.expire('h', mar(3))$$);
RESET ROLE;
RESET track_counts;
SET ROLE regress_cascades_owner;
SELECT outcome(:'prune');
SELECT outcome($$CALL scd2.expire('h', mar(3))$$);

-- It may, but row security hides every row.
RESET ROLE;
GRANT SELECT ON secrets TO regress_cascades_owner;
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
SET ROLE regress_cascades_owner;
SELECT outcome(:'prune');
RESET ROLE;
UPDATE secrets SET sk = 3;
SET ROLE regress_cascades_owner;
:prune;
SELECT history('h');
RESET ROLE;
TABLE secrets;

-- Closing a version moves it out of the one partition that a key leads to.
CREATE TABLE p (LIKE log, valid_from timestamptz, valid_to timestamptz) PARTITION BY LIST (valid_to);
CREATE TABLE p_open PARTITION OF p (UNIQUE (id)) FOR VALUES IN (NULL);
CREATE TABLE p_closed PARTITION OF p DEFAULT;
SELECT inserted FROM scd2.apply(scd2.define('p', source => 'log', key => 'id', updated_at => 'at'));
CREATE TABLE notes (id int REFERENCES p_open (id) ON DELETE CASCADE);
INSERT INTO notes VALUES (1);
INSERT INTO log VALUES (1, 'd', mar(4));
SELECT outcome($$CALL scd2.merge('p')$$);
SELECT outcome($$SET LOCAL track_counts = off; CALL scd2.merge('p')$$);
-- An update that leaves the row where it is takes nothing along.
UPDATE log SET v = 'C' WHERE v = 'c';
CALL scd2.merge('p', mar(3), mar(4));
SELECT history('p'), (SELECT count(*) FROM notes);
DROP TABLE notes;

-- A key to the whole of a partitioned target lets a row move.
CREATE TABLE q (LIKE log, valid_from timestamptz, valid_to timestamptz, UNIQUE (id, valid_from))
    PARTITION BY RANGE (valid_from);
CREATE TABLE q_early PARTITION OF q FOR VALUES FROM (MINVALUE) TO (mar(3));
CREATE TABLE q_late PARTITION OF q DEFAULT;
SELECT inserted
FROM scd2.apply(scd2.define('q', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v'));
CREATE TABLE visits (id int, since timestamptz,
                     FOREIGN KEY (id, since) REFERENCES q (id, valid_from) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO visits VALUES (1, mar(3));
INSERT INTO log VALUES (1, 'C', mar(2));
CALL scd2.merge('q', mar(1), mar(9));
SELECT history('q'), (SELECT brief(since) FROM visits);
SELECT outcome($$CALL scd2.expire('q', mar(4))$$);

-- An identity column cannot be updated, so its row is deleted and inserted again.
CREATE TABLE numbered AS SELECT 1 AS id, 10 AS n, mar(1) AS at;
CREATE TABLE i (id int, n int GENERATED ALWAYS AS IDENTITY UNIQUE, at timestamptz,
                valid_from timestamptz, valid_to timestamptz);
SELECT inserted FROM scd2.apply(scd2.define('i', source => 'numbered', key => 'id', updated_at => 'at'));
CREATE TABLE tickets (n int REFERENCES i (n) ON DELETE CASCADE);
INSERT INTO tickets VALUES (10);
UPDATE numbered SET n = 11;
SELECT outcome($$CALL scd2.merge('i', mar(1), mar(2))$$);

DROP SCHEMA cascades CASCADE;
DROP OWNED BY regress_cascades_owner;
DROP ROLE regress_cascades_owner;
