-- Default privileges must not let anyone write a definition for another's table.
DO $$
DECLARE
    revocation text;
BEGIN
    FOR revocation IN
        SELECT DISTINCT pg_catalog.format('REVOKE ALL ON %s FROM %s', c.oid::regclass,
                   CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a
        WHERE c.relnamespace OPERATOR(pg_catalog.=) ANY ('{scd2,scd2_engine}'::regnamespace[])
          AND a.grantee OPERATOR(pg_catalog.<>) c.relowner
    LOOP
        EXECUTE revocation;
    END LOOP;
END $$;

-- pg_dump reads the tables and the sequence as whoever runs it.
GRANT USAGE ON SCHEMA scd2 TO PUBLIC;
GRANT SELECT ON scd2.targets, scd2.runs, scd2.definitions, scd2.status, scd2.progress TO PUBLIC;
GRANT SELECT ON SEQUENCE scd2.runs_run_id_seq TO PUBLIC;
