-- A run writes every row that it meant to, whatever its own statements set off.
\a\t
CALL begin_test('write_steps');
-- Extension only
CREATE TABLE log AS SELECT 1 AS id, chr(96 + day) AS v, mar(day) AS at FROM generate_series(1, 3) day;
CREATE TABLE h (sk serial PRIMARY KEY, next_sk int, LIKE log, valid_from timestamptz, valid_to timestamptz);
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at', keep_undo => 1));
UPDATE h SET next_sk = 2 WHERE v = 'a';
DELETE FROM log WHERE v = 'b';
\set prune 'CALL scd2.merge(''h'', mar(1), mar(9), prune => true)'

-- The deletion of b updates a, which the next step must still find.
BEGIN;
ALTER TABLE h ADD FOREIGN KEY (next_sk) REFERENCES h ON DELETE SET NULL;
:prune;
SELECT history('h');
CALL scd2.undo('h');
SELECT history('h', 'v || sk');
ROLLBACK;

-- Here it deletes a.
SELECT refused($$ALTER TABLE h ADD FOREIGN KEY (next_sk) REFERENCES h ON DELETE CASCADE;$$ || :'prune');

-- A trigger that rewrites all of a key's rows after each statement.
BEGIN;
CREATE FUNCTION link() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE h SET next_sk = (SELECT n.sk FROM h n WHERE n.valid_from = h.valid_to);
    RETURN NULL;
END $$;
CREATE TRIGGER link AFTER INSERT OR DELETE OR UPDATE OF valid_to ON h EXECUTE FUNCTION link();
UPDATE log SET v = 'C' WHERE v = 'c';
INSERT INTO log VALUES (1, 'd', mar(4));
:prune;
SELECT history('h', $$concat(v, '>', next_sk)$$);
ROLLBACK;

-- A trigger may choose to skip a row. A rule may not lose one.
BEGIN;
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
CREATE TRIGGER skip BEFORE UPDATE ON h FOR EACH ROW EXECUTE FUNCTION skip();
:prune;
ROLLBACK;
SELECT scd2.set_option('h', 'keep_undo', NULL);
INSERT INTO log VALUES (2, 'x', mar(1)), (2, 'y', mar(2));
SELECT refused($$CREATE RULE r AS ON UPDATE TO h DO INSTEAD NOTHING;$$ || :'prune');
SELECT refused($$CREATE RULE r AS ON INSERT TO h WHERE NEW.v = 'y' DO INSTEAD NOTHING;$$ || :'prune');

-- One that sends rows to a child loses none.
BEGIN;
CREATE TABLE h_closed () INHERITS (h);
CREATE RULE r AS ON INSERT TO h WHERE NEW.valid_to IS NOT NULL DO INSTEAD INSERT INTO h_closed VALUES (NEW.*);
:prune;
SELECT history('h');
SELECT history('h_closed');
ROLLBACK;

-- A foreign key in the way names the version, here among partitions and by its start.
CREATE TABLE "Parted" (LIKE log, valid_from timestamptz, valid_to timestamptz) PARTITION BY LIST (id);
CREATE TABLE parted_rest (valid_to timestamptz, valid_from timestamptz, at timestamptz, v text, id int);
ALTER TABLE "Parted" ATTACH PARTITION parted_rest DEFAULT;
SELECT inserted
FROM scd2.apply(scd2.define('"Parted"', source => 'log', key => 'id', updated_at => 'at', grain => 'day'));
ALTER TABLE "Parted" ADD UNIQUE (valid_from, id);
CREATE TABLE facts (id int, since timestamptz,
                    CONSTRAINT points FOREIGN KEY (since, id) REFERENCES "Parted" (valid_from, id));
INSERT INTO facts VALUES (2, mar(2));
UPDATE log SET at = at + '1 hour';
SELECT regexp_replace(refused($$CALL scd2.merge('"Parted"', mar(1), mar(9))$$), 'key "\w+"', 'key K');

-- A violation in a trigger's own statement is left as it is.
CREATE FUNCTION add_fact() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO facts VALUES (9, mar(9)); RETURN NULL;
END $$;
SELECT refused($$CREATE TRIGGER t AFTER INSERT ON h EXECUTE FUNCTION add_fact();
                 CALL scd2.merge('h', mar(1), mar(9))$$);

-- An error says what the run was doing, and quotes no generated SQL.
CREATE TRIGGER t BEFORE UPDATE ON h FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
ALTER TABLE h ADD CHECK (id < 2), DROP sk;
CALL scd2.merge('h', mar(1), mar(9));
