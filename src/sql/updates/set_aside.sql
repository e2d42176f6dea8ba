-- The first half of replacing the routines, in both editions; hand_over.sql is the second.
--
-- The public routines get the suffix " old", which frees their names. The internal ones are dropped, except those that
-- a type, a view or the like depends on: their files say CREATE OR REPLACE, or are not run again.
DO $$
DECLARE
    routine record;
    unused  text;
BEGIN
    FOR routine IN SELECT p.oid::regprocedure AS signature, p.proname FROM pg_proc p
                   WHERE p.pronamespace = 'scd2'::regnamespace AND p.prokind <> 'a'
                     -- Beside the extension's, a user may keep routines of their own.
                     AND NOT EXISTS (SELECT FROM pg_extension e WHERE e.extname = 'scd2' AND NOT EXISTS (
                         SELECT FROM pg_depend d
                         WHERE (d.classid, d.objid, d.refclassid, d.refobjid) = (p.tableoid, p.oid, e.tableoid, e.oid)))
    LOOP
        EXECUTE format('ALTER ROUTINE %s RENAME TO %I', routine.signature, routine.proname || ' old');
    END LOOP;

    SELECT string_agg(p.oid::regprocedure::text, ', ') INTO unused
    FROM pg_proc p
    WHERE p.pronamespace = 'scd2_engine'::regnamespace
      AND NOT EXISTS (SELECT FROM pg_depend d
                      LEFT JOIN pg_proc caller ON (caller.tableoid, caller.oid) = (d.classid, d.objid)
                      WHERE (d.refclassid, d.refobjid) = (p.tableoid, p.oid)
                        AND caller.pronamespace IS DISTINCT FROM p.pronamespace);
    IF unused IS NOT NULL THEN
        EXECUTE 'DROP ROUTINE ' || unused;
    END IF;

    -- These are the types of the routines' own values. Only queues are tables of one.
    SELECT string_agg(c.reltype::regtype::text, ', ') INTO unused
    FROM pg_class c WHERE c.relnamespace = 'scd2_engine'::regnamespace AND c.relkind = 'c'
                      AND c.relname <> 'queue_entry';
    IF unused IS NOT NULL THEN
        EXECUTE 'DROP TYPE ' || unused;
    END IF;
END $$;
