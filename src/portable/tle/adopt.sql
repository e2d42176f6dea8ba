SET LOCAL search_path = pg_catalog, pg_temp;
-- Tells install/schemas.sql that the extension runs it, and not a user.
SET LOCAL scd2_portable.in_script = on;

-- An extension's script may replace only its own objects, so it takes over those that scd2-portable.sql has installed.
-- A user's table beside them stays out, or pg_dump would skip it.
DO $$
DECLARE
    member record;
BEGIN
    FOR member IN
        WITH schemas AS (
            -- install/schemas.sql refuses the schemas of another role, and those of the C extension.
            SELECT oid, nspname = 'scd2_engine' AS is_internal FROM pg_namespace
            WHERE nspname IN ('scd2', 'scd2_engine') AND pg_get_userbyid(nspowner) = current_user
        ), objects (classid, objid) AS (
            SELECT 'pg_namespace'::regclass::oid, oid FROM schemas
            UNION ALL
            SELECT p.tableoid, p.oid FROM pg_proc p JOIN schemas s ON s.oid = p.pronamespace
            WHERE p.prokind <> 'a' OR p.proname = 'chain_agg'
            UNION ALL
            SELECT c.tableoid, c.oid FROM pg_class c JOIN schemas s ON s.oid = c.relnamespace
            WHERE c.relname IN ('targets', 'runs', 'runs_run_id_seq', 'definitions', 'status', 'progress', 'links')
               OR s.is_internal AND (c.relkind = 'v' OR c.relname IN ('entries', 'run_log'))
            UNION ALL
            SELECT t.tableoid, t.oid FROM pg_type t JOIN schemas s ON s.oid = t.typnamespace
            WHERE t.typname IN ('instant', 'typed_instant')
               OR s.is_internal AND t.typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')
            UNION ALL
            SELECT k.tableoid, k.oid FROM pg_cast k JOIN pg_type t ON t.oid = k.casttarget
            WHERE t.typname = 'typed_instant' AND t.typnamespace IN (SELECT oid FROM schemas)
        )
        SELECT i.type, i.identity FROM objects o, pg_identify_object(o.classid, o.objid, 0) i
        WHERE NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (o.classid, o.objid, 'e'))
    LOOP
        EXECUTE format('ALTER EXTENSION scd2_portable ADD %s %s', member.type, member.identity);
    END LOOP;
END $$;

