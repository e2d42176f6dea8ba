-- Versions that are equal as they are stored stay apart where a foreign key references the target.
\a\t
CALL begin_test('held_apart');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, mail text, at timestamptz, until timestamptz);

-- Makes two versions equal by erasing, adds a row, and shows what runs make of that.
CREATE FUNCTION play(options text, facts text, layout text DEFAULT '') RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE log;
    INSERT INTO log VALUES (1, 'a', 'x', mar(1), mar(3)), (1, 'a', 'y', mar(3), mar(5));
    EXECUTE 'CREATE TABLE h (sk serial PRIMARY KEY, id int, v text, mail text, at timestamptz,
                             valid_from timestamptz, valid_to timestamptz)' || layout;
    EXECUTE format($q$SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v, mail',
                                         on_schema_change => 'ignore' %s)$q$, options);
    CALL scd2.merge('h');
    EXECUTE format('CREATE TABLE facts (sk int %s); INSERT INTO facts SELECT sk FROM h', facts);
    UPDATE log SET mail = NULL;
    CALL scd2.erase('h', 'id = 1', columns => 'mail');
    INSERT INTO log VALUES (1, 'b', NULL, mar(5), NULL);
    CALL scd2.merge('h');
    RETURN QUERY SELECT format('%s, %s facts, %s to write, %s problems', (SELECT history('h')),
                               (SELECT count(sk) FROM facts),
                               (SELECT count(*) FROM scd2.diff(NULL::h)),
                               (SELECT count(*) FROM scd2.verify('h', against_source => true)));
    RETURN QUERY SELECT format('a full refresh writes %s', inserted + updated + deleted)
    FROM scd2.apply('h', full_refresh => true);
END $$;

BEGIN; SELECT play('', ''); ROLLBACK;
BEGIN; SELECT play('', 'REFERENCES h ON DELETE CASCADE'); ROLLBACK;
BEGIN; SELECT play(', grain => ''day''', 'REFERENCES h ON DELETE SET NULL'); ROLLBACK;
BEGIN; SELECT play(', strategy => ''dumps''', 'REFERENCES h ON DELETE RESTRICT'); ROLLBACK;
BEGIN; SELECT play(', strategy => ''periods'', valid_until => ''until''', 'REFERENCES h'); ROLLBACK;
BEGIN;
SELECT play('', 'REFERENCES part', ' PARTITION BY RANGE (sk); CREATE TABLE part PARTITION OF h DEFAULT');
ROLLBACK;
SELECT play('', 'REFERENCES h');

-- A range that holds only the later of the two, and parallel workers.
SELECT inserted + updated + deleted FROM scd2.apply('h', mar(3), mar(4), prune => true);
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 1e9;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_leader_participation = off;
SELECT inserted + updated + deleted FROM scd2.apply('h', full_refresh => true);
ROLLBACK;

-- A correction that makes versions equal still fuses them.
UPDATE log SET v = 'a';
CALL scd2.merge('h');
SELECT history('h');
