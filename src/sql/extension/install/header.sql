\echo Use "CREATE EXTENSION scd2" to load this file. \quit

-- The script runs with this schema on its search path, and what is already there might stand in
-- for what it means.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper
            FROM pg_catalog.pg_namespace n
            JOIN pg_catalog.pg_roles r ON r.oid OPERATOR(pg_catalog.=) n.nspowner
            WHERE n.nspname OPERATOR(pg_catalog.=) 'scd2') THEN
        RAISE EXCEPTION 'schema "scd2" belongs to a role that is not a superuser'
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Drop or rename it. CREATE EXTENSION makes the schema itself.';
    END IF;
END $$;

GRANT USAGE ON SCHEMA scd2 TO PUBLIC;
