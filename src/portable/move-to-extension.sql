-- Replaces the portable edition by the extension, of the same release or a later one. Run it as a
-- superuser. It is one statement, and runs no code that the portable edition's owner could have changed.
DO $$
DECLARE
    path     pg_catalog.text := pg_catalog.current_setting('search_path');
    views    pg_catalog.text[];
    command  pg_catalog.text;
    detail   pg_catalog.text;
    tables   pg_catalog.text[];
    is_0_2_0 boolean := pg_catalog.to_regclass('scd2_engine.entries') IS NULL;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    -- Release 0.2.0 kept its catalog in the tables scd2.targets and scd2.runs.
    tables := CASE WHEN is_0_2_0 THEN '{scd2.targets,scd2.runs}' ELSE '{scd2_engine.entries,scd2_engine.run_log}' END;
    IF to_regtype('scd2.typed_instant') IS NULL OR 2 > (
        SELECT count(*) FROM unnest(tables) t JOIN pg_class c ON c.oid = to_regclass(t)
        WHERE c.relkind = 'r' AND NOT c.relhassubclass)
    THEN
        RAISE EXCEPTION 'this database does not have the portable edition of scd2' USING ERRCODE = 'undefined_object',
            HINT = 'scd2.version() says what it has. With neither edition, CREATE EXTENSION scd2 is enough.';
    END IF;
    -- Runs that are at work finish first.
    EXECUTE 'LOCK TABLE ' || array_to_string(tables, ', ');

    -- Users' views that call scd2 or read its views are made again over the extension's.
    SELECT coalesce(array_agg(format('CREATE OR REPLACE VIEW %s %s AS %s', c.oid::regclass,
                                     'WITH (' || array_to_string(c.reloptions, ', ') || ')',
                                     replace(pg_get_viewdef(c.oid), '::scd2.typed_instant', '::scd2.instant'))), '{}')
    INTO views
    FROM pg_class c JOIN pg_rewrite r ON r.ev_class = c.oid AND r.ev_type = '1'
    WHERE c.relkind = 'v' AND c.relnamespace <> ALL ('{scd2,scd2_engine}'::regnamespace[]) AND EXISTS (
        SELECT FROM pg_depend d, pg_identify_object(d.refclassid, d.refobjid, 0) o
        WHERE (d.classid, d.objid) = (r.tableoid, r.oid) AND o.schema IN ('scd2', 'scd2_engine'));

    -- Under pg_tle the objects belong to an extension, which lets go of them first.
    FOR command IN
        SELECT format('ALTER EXTENSION scd2_portable DROP %s %s', o.type, o.identity)
        FROM pg_extension e JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e'),
             pg_identify_object(d.classid, d.objid, 0) o
        WHERE e.extname = 'scd2_portable'
          AND NOT EXISTS (SELECT FROM pg_depend i WHERE (i.classid, i.objid, i.objsubid, i.deptype)
                                                      = (d.classid, d.objid, 0, 'i'))
    LOOP
        EXECUTE command;
    END LOOP;
    IF FOUND THEN
        DROP EXTENSION scd2_portable;
    END IF;

    ALTER SCHEMA scd2 RENAME TO scd2_portable;
    ALTER SCHEMA scd2_engine RENAME TO scd2_portable_engine;
    CREATE EXTENSION scd2;
    tables := replace(tables::text, 'scd2', 'scd2_portable');
    EXECUTE format($sql$
        INSERT INTO scd2.targets (target, options, state, turn, covered, high_water, journal)
        SELECT t.target, t.options, t.state, t.turn, t.covered, t.high_water,
               (SELECT min(j.oid) FROM pg_class j JOIN pg_attribute a ON a.attrelid = j.oid AND a.attnum = 1
                WHERE j.relowner = c.relowner AND t.portable ? 'journal'
                  AND a.attoptions @> ARRAY['n_distinct_inherited=8' || substr(to_jsonb(t) ->> 'id', 2)])
        FROM %1$s t JOIN pg_class c ON c.oid = t.target
        WHERE t.portable ->> 'owner' = pg_get_userbyid(c.relowner) OR t.portable ->> 'name' = t.target::text
           OR %4$s;

        INSERT INTO scd2.runs (run_id, target, range, status, rows_read, inserted, updated, deleted, started_at,
                               duration%5$s)
        SELECT run_id, target, range, status, rows_read, inserted, updated, deleted, started_at, duration%5$s
        FROM %1$s JOIN %2$s USING (%3$I) WHERE target IN (SELECT target FROM scd2.targets)$sql$,
        tables[1], tables[2], CASE WHEN is_0_2_0 THEN 'target' ELSE 'id' END,
        CASE WHEN is_0_2_0 THEN 'false'
             ELSE 't.id::text IN (SELECT o.option_value FROM pg_attribute a, pg_options_to_table(a.attoptions) o
                                  WHERE a.attrelid = c.oid)' END,
        CASE WHEN NOT is_0_2_0 THEN ', kind, run_by, note' END);
    PERFORM setval('scd2.runs_run_id_seq', last_value, is_called) FROM scd2_portable.runs_run_id_seq;
    FOREACH command IN ARRAY views LOOP
        EXECUTE command;
    END LOOP;

    -- Queues stay, with their entries and their triggers. The next run puts the C in their place.
    FOR command IN
        SELECT format('ALTER TABLE %s OF scd2_engine.queue_entry', c.oid::regclass)
        FROM pg_class c WHERE c.reloftype = to_regtype('scd2_portable_engine.queue_entry')
    LOOP
        EXECUTE command;
    END LOOP;

    -- Without CASCADE, so that nothing of a user's goes with them.
    BEGIN
        FOR command IN
            WITH schemas AS (SELECT unnest('{scd2_portable,scd2_portable_engine}'::regnamespace[])),
            drops (step, kind, name) AS (
                -- Some routines return rows of the views, and others are used by them.
                SELECT CASE WHEN EXISTS (SELECT FROM pg_depend d
                                         WHERE (d.refclassid, d.refobjid) = (p.tableoid, p.oid)
                                           AND d.classid <> p.tableoid) THEN 6 ELSE 1 END,
                       'ROUTINE', p.oid::regprocedure::text
                FROM pg_proc p WHERE p.pronamespace IN (TABLE schemas)
                UNION ALL SELECT 2, format('CAST (%s AS %s)', castsource::regtype, casttarget::regtype), ''
                          FROM pg_cast WHERE casttarget = 'scd2_portable.typed_instant'::regtype
                UNION ALL SELECT 3, 'VIEW', oid::regclass::text
                          FROM pg_class WHERE relnamespace IN (TABLE schemas) AND relkind = 'v'
                UNION ALL SELECT 4, 'TABLE', unnest(tables)
                UNION ALL SELECT 5, 'SEQUENCE', 'scd2_portable.runs_run_id_seq' WHERE NOT is_0_2_0
                UNION ALL SELECT 7, 'TYPE', reltype::regtype::text
                          FROM pg_class WHERE relnamespace IN (TABLE schemas) AND relkind = 'c'
                UNION ALL SELECT 7, 'TYPE', 'scd2_portable.instant')
            SELECT format('DROP %s %s', kind, string_agg(name, ', ')) FROM drops GROUP BY step, kind ORDER BY step
        LOOP
            EXECUTE command;
        END LOOP;
        DROP SCHEMA scd2_portable_engine, scd2_portable;
    EXCEPTION WHEN dependent_objects_still_exist THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        RAISE EXCEPTION 'other objects than views depend on the portable edition of scd2'
            USING ERRCODE = 'dependent_objects_still_exist', DETAIL = replace(detail, 'scd2_portable', 'scd2'),
                  HINT = 'Nothing was changed. Drop them, run this again, and create them anew.';
    END;
    PERFORM set_config('search_path', path, true);
END $$;
