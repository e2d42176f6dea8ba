# Rows that commit during or after a catch-up are found by the next, although the commit changes no page.

setup
{
    CREATE TABLE log (id int, v text, at date) WITH (fillfactor = 10, autovacuum_enabled = off);
    INSERT INTO log SELECT n % 100, rpad('a', 500), date '2025-03-01' + n / 100 FROM generate_series(0, 299) n;
    CREATE TABLE h (LIKE log, valid_from date, valid_to date);
    DO $$ BEGIN
        PERFORM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at', prune => true));
    END $$;
    CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
    CREATE TRIGGER wait AFTER INSERT ON h EXECUTE FUNCTION wait();
}

teardown
{
    DROP TABLE log, h;
    DROP FUNCTION wait;
}

session loader
setup       { BEGIN; }
step insert { INSERT INTO log VALUES (500, 'late', '2025-03-01'); }
step update { SAVEPOINT s; UPDATE log SET v = 'corrected' WHERE (id, at) = (1, '2025-03-02'); RELEASE s; }
step delete { DELETE FROM log WHERE (id, at) = (1, '2025-03-03'); }
step hold   { DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step commit { COMMIT; }

session merger
step add      { INSERT INTO log VALUES (600, 'new', '2025-03-01'); }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM h; }
step merge    { SELECT inserted, updated, deleted FROM scd2.apply('h'); }
step end      { COMMIT; }

permutation insert merge commit merge
permutation update merge commit merge
permutation delete merge commit merge

# The commit comes while the run is writing.
permutation insert hold add merge commit merge

# It comes before the run, but after its snapshot.
permutation update snapshot commit merge end merge
