-- What stored_form needs to know of the source, and whose table the row was written for.
ALTER TABLE scd2.targets ADD IF NOT EXISTS portable jsonb NOT NULL DEFAULT '{}';

-- Runs write the catalog with their own rights, so its policies keep each role to its own tables.
DO $$
DECLARE
    catalog regclass;
    owns    text := 'EXISTS (SELECT FROM pg_class c WHERE c.oid = target AND pg_get_userbyid(c.relowner) = current_user)';
    routine regprocedure;
BEGIN
    FOREACH catalog IN ARRAY '{scd2.targets,scd2.runs}'::regclass[] LOOP
        EXECUTE format($sql$
            ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY;
            DROP POLICY IF EXISTS reading ON %1$s;
            DROP POLICY IF EXISTS owning ON %1$s;
            DROP POLICY IF EXISTS sweeping ON %1$s;
            CREATE POLICY reading ON %1$s FOR SELECT USING (true);
            CREATE POLICY owning ON %1$s USING (%2$s);
            -- Only a table that is gone is shown by its number.
            CREATE POLICY sweeping ON %1$s FOR DELETE USING (target::text ~ '^[0-9]+$');
            GRANT INSERT, UPDATE, DELETE ON %1$s TO PUBLIC$sql$, catalog, owns);
    END LOOP;
    FOR routine IN SELECT oid FROM pg_proc
                   WHERE pronamespace = 'scd2_engine'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL LOOP
        EXECUTE format('COMMENT ON ROUTINE %s IS ''internal: part of the portable engine''', routine);
    END LOOP;
END $$;

-- A value that the views could not read would break them for everyone.
ALTER TABLE scd2.targets DROP CONSTRAINT IF EXISTS readable, ADD CONSTRAINT readable CHECK (
    jsonb_typeof(options) = 'object'
    AND num_nulls((options ->> 'max_delete_fraction')::float8, (options ->> 'lookback')::interval, (options ->> 'keep_undo')::int,
                  (options ->> 'valid_to_offset')::interval, (options ->> 'column_names')::jsonb,
                  (state ->> 'expired_before')::bigint) >= 0);

GRANT USAGE ON SEQUENCE scd2.runs_run_id_seq TO PUBLIC;
