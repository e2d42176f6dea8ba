-- Replaces the portable edition by the extension, of the same release or a later one. Run it as a
-- superuser. It is one statement, and runs no code that the portable edition's owner could have changed.
DO $$
DECLARE
    path    pg_catalog.text := pg_catalog.current_setting('search_path');
    views   pg_catalog.text[];
    command pg_catalog.text;
    detail  pg_catalog.text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF to_regnamespace('scd2_engine') IS NULL
       OR (SELECT count(*) FROM pg_class WHERE oid IN (to_regclass('scd2.targets'), to_regclass('scd2.runs')) AND relkind = 'r' AND NOT relhassubclass) < 2 THEN
        RAISE EXCEPTION 'this database does not have the portable edition of scd2' USING ERRCODE = 'undefined_object',
            HINT = 'scd2.version() says what it has. With neither edition, CREATE EXTENSION scd2 is enough.';
    END IF;
    -- Runs that are at work finish first.
    LOCK TABLE scd2.targets, scd2.runs;

    -- Users' views that call scd2 or read its views are made again over the extension's.
    SELECT coalesce(array_agg(format('CREATE OR REPLACE VIEW %s %s AS %s', c.oid::regclass, 'WITH (' || array_to_string(c.reloptions, ', ') || ')',
                                     replace(pg_get_viewdef(c.oid), '::scd2.typed_instant', '::scd2.instant'))), '{}') INTO views
    FROM pg_class c JOIN pg_rewrite r ON r.ev_class = c.oid AND r.ev_type = '1'
    WHERE c.relkind = 'v' AND c.relnamespace <> 'scd2'::regnamespace AND EXISTS (
        SELECT FROM pg_depend d, pg_identify_object(d.refclassid, d.refobjid, 0) o WHERE (d.classid, d.objid) = (r.tableoid, r.oid) AND o.schema IN ('scd2', 'scd2_engine'));

    ALTER SCHEMA scd2 RENAME TO scd2_portable;
    ALTER SCHEMA scd2_engine RENAME TO scd2_portable_engine;
    CREATE EXTENSION scd2;
    INSERT INTO scd2.targets (target, options, state, turn, covered, high_water)
    SELECT t.target, t.options, t.state, t.turn, t.covered, t.high_water FROM scd2_portable.targets t JOIN pg_class c ON c.oid = t.target
    WHERE t.portable ->> 'owner' = pg_get_userbyid(c.relowner) OR t.portable ->> 'name' = t.target::text;
    INSERT INTO scd2.runs SELECT * FROM scd2_portable.runs WHERE target IN (SELECT target FROM scd2.targets);
    PERFORM setval('scd2.runs_run_id_seq', last_value, is_called) FROM scd2_portable.runs_run_id_seq;
    FOREACH command IN ARRAY views LOOP
        EXECUTE command;
    END LOOP;

    -- Without CASCADE, so that nothing of a user's goes with them.
    BEGIN
        FOR command IN
            SELECT format('DROP VIEW %s', string_agg(oid::regclass::text, ', ')) FROM pg_class WHERE relnamespace = 'scd2_portable'::regnamespace AND relkind = 'v'
            UNION ALL SELECT format('DROP CAST (%s AS %s)', castsource::regtype, casttarget::regtype) FROM pg_cast WHERE casttarget = to_regtype('scd2_portable.typed_instant')
            UNION ALL SELECT format('DROP ROUTINE %s', string_agg(oid::regprocedure::text, ', ')) FROM pg_proc
                      WHERE pronamespace IN ('scd2_portable'::regnamespace, 'scd2_portable_engine'::regnamespace)
            UNION ALL VALUES ('DROP TABLE scd2_portable.targets, scd2_portable.runs'), ('DROP TYPE scd2_portable.instant, scd2_portable.typed_instant')
            UNION ALL SELECT format('DROP TYPE %s', string_agg(reltype::regtype::text, ', ')) FROM pg_class WHERE relnamespace = 'scd2_portable_engine'::regnamespace
        LOOP
            EXECUTE command;
        END LOOP;
        DROP SCHEMA scd2_portable_engine, scd2_portable;
    EXCEPTION WHEN dependent_objects_still_exist THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        RAISE EXCEPTION 'other objects than views depend on the portable edition of scd2' USING ERRCODE = 'dependent_objects_still_exist',
            DETAIL = replace(detail, 'scd2_portable', 'scd2'), HINT = 'Nothing was changed. Drop them, run this again, and create them anew.';
    END;
    PERFORM set_config('search_path', path, true);
END $$;
