-- Everyone may read the catalog, which shows each role its share; pg_dump reads it as whoever runs it. Default
-- privileges must give no more, or a role could write a definition for another's table, or add a routine that
-- others would call.
DO $$
DECLARE
    relation regclass;
    command  text;
BEGIN
    -- An update of the extension leaves alone what it did not create, and with it what users have granted.
    FOR relation IN
        SELECT c.oid FROM pg_class c
        WHERE c.relkind IN ('r', 'v', 'S')
          -- A table that a user has put beside these is not opened.
          AND (c.relnamespace = 'scd2_engine'::regnamespace
               OR c.relnamespace = 'scd2'::regnamespace
                  AND c.relname IN ('targets', 'runs', 'runs_run_id_seq', 'definitions', 'status', 'progress',
                                    'dumped_targets', 'dumped_runs', 'links'))
          AND NOT EXISTS (SELECT FROM pg_init_privs i, pg_extension e
                          WHERE (i.classoid, i.objoid) = (c.tableoid, c.oid) AND e.extname = 'scd2')
    LOOP
        FOR command IN
            SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', relation,
                                   CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
            FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = relation AND a.grantee <> c.relowner
        LOOP
            EXECUTE command;
        END LOOP;
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', relation);
    END LOOP;

    FOR command IN
        SELECT DISTINCT format('REVOKE CREATE ON SCHEMA %I FROM %s CASCADE', n.nspname,
                               CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM pg_namespace n, aclexplode(n.nspacl) a
        WHERE n.nspname IN ('scd2', 'scd2_engine') AND a.grantee <> n.nspowner AND a.privilege_type = 'CREATE'
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
