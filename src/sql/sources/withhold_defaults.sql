-- Keeps default privileges from opening closed data. Takes back what ALTER DEFAULT PRIVILEGES gave to a relation and
-- to routines that have just been created, unless "closed_by" is NULL. PUBLIC may still call the routines: that is so
-- for any, and they run with the caller's rights.
CREATE FUNCTION scd2_engine.withhold_defaults(closed_by text, relation regclass, routines regprocedure[] DEFAULT '{}')
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    created record;
BEGIN
    IF closed_by IS NULL THEN
        RETURN;
    END IF;
    FOR created IN
        SELECT o.kind, o.name, string_agg(DISTINCT o.identity, ', ') AS identities,
               string_agg(DISTINCT CASE o.grantee WHEN 0 THEN 'PUBLIC' ELSE o.grantee::regrole::text END, ', ') AS roles
        FROM (SELECT 'TABLE', c.relname, relation::text, a.grantee FROM pg_class c, aclexplode(c.relacl) a
              WHERE c.oid = relation AND a.grantee <> c.relowner
              UNION ALL
              SELECT 'FUNCTION', p.proname, p.oid::regprocedure::text, a.grantee FROM pg_proc p, aclexplode(p.proacl) a
              WHERE p.oid = ANY (routines) AND a.grantee NOT IN (p.proowner, 0)) o (kind, name, identity, grantee)
        GROUP BY o.kind, o.name ORDER BY o.kind DESC
    LOOP
        EXECUTE format('REVOKE ALL ON %s %s FROM %s', created.kind, created.identities, created.roles);
        RAISE NOTICE '"%" gets no privileges from ALTER DEFAULT PRIVILEGES', created.name
            USING DETAIL = format('It shows data of %s, which has row security or column privileges.', closed_by),
                  HINT = 'Use GRANT for the roles that may read all of it.';
    END LOOP;
END $$;
