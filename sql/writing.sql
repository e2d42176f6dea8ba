-- Targets with constraints, defaults, triggers and foreign keys.
\a\t
CALL begin_test('writing');
CREATE EXTENSION btree_gist;
CREATE TABLE log (id int, v text, at timestamptz);
CREATE TABLE shape (LIKE log, valid_from timestamptz, valid_to timestamptz);

-- A table without triggers is written directly. One with them takes INSERT, UPDATE and DELETE.
CREATE TABLE direct (LIKE shape, CHECK (v <> 'bad'),
                     EXCLUDE USING gist (id WITH =, tstzrange(valid_from, valid_to) WITH &&));
CREATE UNIQUE INDEX ON direct (id) WHERE valid_to IS NULL;
CREATE TABLE general (LIKE direct INCLUDING ALL, sk int GENERATED ALWAYS AS IDENTITY, note text DEFAULT 'new',
                      loud text GENERATED ALWAYS AS (upper(v)) STORED,
                      is_open boolean GENERATED ALWAYS AS (valid_to IS NULL) STORED);
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% % to %', TG_OP,
        OLD.v || '[' || brief(OLD.valid_from) || ',' || coalesce(brief(OLD.valid_to), '') || ')',
        NEW.v || '[' || brief(NEW.valid_from) || ',' || coalesce(brief(NEW.valid_to), '') || ')';
    RETURN NULL;
END $$;
CREATE TRIGGER tell AFTER INSERT OR UPDATE OR DELETE ON general FOR EACH ROW EXECUTE FUNCTION tell();
SELECT scd2.define(t, source => 'log', key => 'id', updated_at => 'at', grain => 'day')
FROM unnest(ARRAY['direct', 'general']) t;
CREATE PROCEDURE merge_both() LANGUAGE plpgsql AS $$
BEGIN
    CALL scd2.merge('direct', full_refresh => true, force => true);
    CALL scd2.merge('general', full_refresh => true, force => true);
    ASSERT differences('TABLE direct', 'SELECT id, v, at, valid_from, valid_to FROM general') = 0;
END $$;

INSERT INTO log VALUES (1, 'a', mar(1, 12)), (1, 'b', mar(2, 12)), (1, 'c', mar(3, 12)), (1, 'd', mar(5)),
                       (1, 'e', mar(7));
CALL merge_both();
ALTER TABLE general DISABLE TRIGGER tell;
UPDATE general SET note = 'mine';
ALTER TABLE general ENABLE TRIGGER tell;

-- Versions never overlap on the way: neighbours move later, then earlier. Last comes each kind of change.
UPDATE log SET at = at + '6 hours' WHERE v < 'd';
CALL merge_both();
UPDATE log SET at = at - '12 hours'::interval WHERE v < 'd';
CALL merge_both();
DELETE FROM log WHERE v = 'e';
UPDATE log SET v = 'z' WHERE v = 'a';
INSERT INTO log VALUES (1, 'n', mar(4));
CALL merge_both();

-- A version that is replaced within its bucket keeps the target's own columns.
SELECT history('general', $$concat_ws('/', sk, note, loud, is_open)$$);

-- A violated constraint leaves nothing written.
INSERT INTO log VALUES (1, 'good', mar(8)), (2, 'bad', mar(8));
SELECT row_versions('direct') || row_versions('general') AS before \gset
SELECT refused($$CALL scd2.merge('direct')$$);
-- Extension only
SELECT left(refused($$CALL scd2.merge('general')$$), 5);
-- Both editions
SELECT row_versions('direct') || row_versions('general') = :'before';
DELETE FROM log WHERE at = mar(8);
ALTER TABLE direct ADD required int NOT NULL DEFAULT 0;
ALTER TABLE direct ALTER required DROP DEFAULT;
SELECT refused($$INSERT INTO log VALUES (2, 'a', mar(8)); CALL scd2.merge('direct')$$);

-- Foreign keys, from the target and to it.
DROP TRIGGER tell ON general;
CREATE TABLE entities AS SELECT 1 AS id;
ALTER TABLE entities ADD PRIMARY KEY (id);
ALTER TABLE general ADD FOREIGN KEY (id) REFERENCES entities, ADD UNIQUE (sk);
CREATE TABLE facts (sk int REFERENCES general (sk));
INSERT INTO facts SELECT sk FROM general WHERE v = 'b';
SELECT refused($$INSERT INTO log VALUES (2, 'a', mar(8)); CALL scd2.merge('general')$$);
SELECT refused($$DELETE FROM log WHERE v = 'b'; CALL scd2.merge('general', mar(1), mar(9), prune => true)$$);

-- Statement triggers see their rows, and UPDATE OF fires only for its columns.
CREATE FUNCTION count_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% rows in %', (SELECT count(*) FROM written), TG_OP;
    RETURN NULL;
END $$;
CREATE TRIGGER inserts AFTER INSERT ON general REFERENCING NEW TABLE written EXECUTE FUNCTION count_rows();
CREATE TRIGGER tell AFTER UPDATE OF v ON general FOR EACH ROW EXECUTE FUNCTION tell();
INSERT INTO log VALUES (1, 'f', mar(8)), (1, 'g', mar(9));
CALL scd2.merge('general');

-- An identity column that the source supplies.
CREATE TABLE supplied (id int GENERATED ALWAYS AS IDENTITY, v text, at timestamptz, valid_from timestamptz,
                       valid_to timestamptz);
SELECT scd2.define('supplied', source => 'log', key => 'id', updated_at => 'at', grain => 'month');
CALL scd2.merge('supplied');
INSERT INTO log VALUES (1, 'h', mar(10));
CALL scd2.merge('supplied');
SELECT history('supplied');
