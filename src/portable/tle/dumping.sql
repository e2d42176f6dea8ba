
SET LOCAL scd2_portable.in_script = off;

-- pg_dump leaves out the rows of an extension's tables, unless it is told otherwise.
SELECT pg_extension_config_dump('scd2_engine.entries', '');
SELECT pg_extension_config_dump('scd2_engine.run_log', '');
SELECT pg_extension_config_dump('scd2.runs_run_id_seq', '');

-- PostgreSQL takes the privileges that a routine has when it joins an extension for the script's own, and does not dump
-- them. Only a superuser could take that record back.
DO $$
DECLARE
    routines text;
BEGIN
    SELECT string_agg(DISTINCT 'scd2.' || p.proname, ', ') INTO routines
    FROM pg_proc p JOIN pg_init_privs i ON (i.classoid, i.objoid) = (p.tableoid, p.oid)
    WHERE p.pronamespace = 'scd2'::regnamespace
      AND NOT (i.initprivs @> acldefault('f', p.proowner) AND i.initprivs <@ acldefault('f', p.proowner));
    IF routines IS NOT NULL THEN
        RAISE WARNING 'pg_dump will leave out the present privileges on %', routines
            USING HINT = 'They hold in this database. After a restore, repeat your GRANT and REVOKE commands.';
    END IF;
END $$;
