# A policy applies from its commit on, even to a transaction whose snapshot does not show it.

setup
{
    CREATE ROLE regress_scd2_late;
    CREATE SCHEMA late AUTHORIZATION regress_scd2_late;
    SET ROLE regress_scd2_late;
    CREATE TABLE late.t AS SELECT generate_series(1, 3) AS id, 'a' AS v;
    CREATE POLICY low ON late.t USING (id < 4);
    ALTER TABLE late.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    DO $$ BEGIN
        PERFORM scd2.apply(scd2.define('late.h', source => 'late.t', key => 'id', strategy => 'check',
                                       hard_deletes => 'invalidate'));
    END $$;
    RESET ROLE;
}

teardown
{
    DROP OWNED BY regress_scd2_late;
    DROP ROLE regress_scd2_late;
}

session merger
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM late.h; }
step merge { SELECT updated FROM scd2.apply('late.h'); }
step end   { COMMIT; }

session admin
step narrow { CREATE POLICY narrow ON late.t AS RESTRICTIVE USING (id < 3); }

permutation begin narrow merge end
