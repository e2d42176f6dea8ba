-- The second half of replacing the routines, after set_aside.sql and the new release's own files.

-- An old routine whose signature has not changed takes over the new one's body. So it keeps its privileges, and
-- users' objects go on calling it.
DO $$
DECLARE
    pair record;
BEGIN
    FOR pair IN
        SELECT old.oid::regprocedure AS old_routine, new.oid::regprocedure AS new_routine, new.proname,
               pg_get_functiondef(new.oid) AS definition, obj_description(new.oid, 'pg_proc') AS description
        FROM pg_proc old
        JOIN pg_proc new ON (new.pronamespace, new.proname || ' old', new.proargtypes, new.prokind)
                          = (old.pronamespace, old.proname::text, old.proargtypes, old.prokind)
        WHERE old.pronamespace = 'scd2'::regnamespace
          AND pg_get_function_identity_arguments(new.oid) = pg_get_function_identity_arguments(old.oid)
          AND pg_get_function_result(new.oid) IS NOT DISTINCT FROM pg_get_function_result(old.oid)
    LOOP
        EXECUTE format('DROP ROUTINE %s', pair.new_routine);
        EXECUTE format('ALTER ROUTINE %s RENAME TO %I', pair.old_routine, pair.proname);
        EXECUTE pair.definition;
        EXECUTE format('COMMENT ON ROUTINE %s IS %L', pair.old_routine, pair.description);
    END LOOP;
END $$;

-- The other old routines must go, which a user's object may forbid.
DO $$
DECLARE
    uses text;
BEGIN
    SELECT string_agg(DISTINCT format('%s uses scd2.%s', pg_describe_object(d.classid, d.objid, d.objsubid),
                                      left(old.proname, -length(' old'))), '; ') INTO uses
    FROM pg_proc old JOIN pg_depend d ON (d.refclassid, d.refobjid) = (old.tableoid, old.oid)
    WHERE old.pronamespace = 'scd2'::regnamespace AND old.proname LIKE '% old';
    IF uses IS NOT NULL THEN
        RAISE EXCEPTION 'cannot update scd2, because other objects depend on routines that it replaces: %', uses
            USING ERRCODE = 'dependent_objects_still_exist',
                  HINT = 'Drop those objects, update, and create them again.';
    END IF;
END $$;

-- A routine with a new signature gets the owner and the privileges of the old one of its name.
DO $$
DECLARE
    pair    record;
    command text;
BEGIN
    FOR pair IN
        SELECT DISTINCT ON (new.oid) old.oid AS old_routine, new.oid::regprocedure AS new_routine, old.proowner,
               old.proacl IS DISTINCT FROM new.proacl AS privileges_differ
        FROM pg_proc old
        JOIN pg_proc new ON (new.pronamespace, new.proname || ' old') = (old.pronamespace, old.proname::text)
        WHERE old.pronamespace = 'scd2'::regnamespace
        ORDER BY new.oid, old.oid
    LOOP
        EXECUTE format('ALTER ROUTINE %s OWNER TO %s', pair.new_routine, pair.proowner::regrole);
        CONTINUE WHEN NOT pair.privileges_differ;
        FOR command IN
            SELECT format(CASE WHEN p.oid = pair.new_routine THEN 'REVOKE ALL ON ROUTINE %s FROM %s'
                               WHEN a.is_grantable THEN 'GRANT ALL ON ROUTINE %s TO %s WITH GRANT OPTION'
                               ELSE 'GRANT ALL ON ROUTINE %s TO %s' END,
                          pair.new_routine, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
            FROM pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) WITH ORDINALITY a
            WHERE p.oid IN (pair.old_routine, pair.new_routine)
            ORDER BY p.oid = pair.old_routine, a.ordinality
        LOOP
            EXECUTE command;
        END LOOP;

        -- PostgreSQL has just recorded these privileges as the extension's own, so pg_dump would leave them out.
        -- No command takes that record back.
        IF EXISTS (SELECT FROM pg_extension WHERE extname = 'scd2') THEN
            DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid = pair.new_routine;
            DELETE FROM pg_shdepend
            WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND classid = 'pg_proc'::regclass AND objid = pair.new_routine AND deptype = 'i';
        END IF;
    END LOOP;

    FOR command IN SELECT format('DROP ROUTINE %s', p.oid::regprocedure) FROM pg_proc p
                   WHERE p.pronamespace = 'scd2'::regnamespace AND p.proname LIKE '% old'
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
