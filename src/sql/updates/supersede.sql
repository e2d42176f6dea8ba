-- Gives a routine the owner and privileges of the one that it replaces, and drops that one unless
-- a user's object depends on it. This procedure exists only during an update.
CREATE PROCEDURE scd2.supersede(old_routine regprocedure, new_routine regprocedure)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command    text;
    dependents text;
BEGIN
    EXECUTE format('ALTER ROUTINE %s OWNER TO %s', new_routine,
                   (SELECT proowner::regrole FROM pg_proc WHERE oid = old_routine));

    IF (SELECT proacl FROM pg_proc WHERE oid = old_routine)
        IS DISTINCT FROM (SELECT proacl FROM pg_proc WHERE oid = new_routine)
    THEN
        FOR command IN
            SELECT format(CASE WHEN p.oid = new_routine THEN 'REVOKE ALL ON ROUTINE %s FROM %s'
                               WHEN a.is_grantable THEN 'GRANT ALL ON ROUTINE %s TO %s WITH GRANT OPTION'
                               ELSE 'GRANT ALL ON ROUTINE %s TO %s' END,
                          new_routine, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
            FROM pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) WITH ORDINALITY a
            WHERE p.oid IN (old_routine, new_routine)
            ORDER BY p.oid = old_routine, a.ordinality
        LOOP
            EXECUTE command;
        END LOOP;

        -- PostgreSQL has just recorded these privileges as the extension's own, so pg_dump would
        -- leave them out. No command takes that record back.
        DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid = new_routine;
        DELETE FROM pg_shdepend
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND classid = 'pg_proc'::regclass AND objid = new_routine AND deptype = 'i';
    END IF;

    SELECT string_agg(DISTINCT pg_describe_object(classid, objid, objsubid), ', ') INTO dependents
    FROM pg_depend WHERE refclassid = 'pg_proc'::regclass AND refobjid = old_routine;
    IF dependents IS NULL THEN
        EXECUTE format('DROP ROUTINE %s', old_routine);
        RETURN;
    END IF;

    -- A member of the extension would be missing from a dump, which could then not restore them.
    EXECUTE format('ALTER EXTENSION scd2 DROP ROUTINE %s', old_routine);
    EXECUTE format('ALTER ROUTINE %s DEPENDS ON EXTENSION scd2', old_routine);
    EXECUTE format('COMMENT ON ROUTINE %s IS %L', old_routine,
                   format('an earlier form of %s, kept for the objects that use it', new_routine::regproc));
    RAISE WARNING 'the earlier form of % is kept as %', new_routine::regproc, old_routine::regproc
        USING ERRCODE = '01P01', -- deprecated_feature
              DETAIL = format('These objects depend on it: %s.', dependents),
              HINT = format('They keep working. Once they call %s, you can drop %s.',
                            new_routine::regproc, old_routine::regproc);
END $$;
