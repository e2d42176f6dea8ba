DO $$
DECLARE
    release   text := '@VERSION@';
    installed text;
    found_one record;
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'scd2') THEN
        RAISE EXCEPTION 'this database has the extension scd2' USING ERRCODE = 'duplicate_object',
            HINT = 'The portable edition has nothing that it lacks. Upgrade it with ALTER EXTENSION scd2 UPDATE.';
    END IF;
    -- What this file made would not belong to that extension, and a dump would then not restore.
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'scd2_portable')
       AND current_setting('scd2_portable.in_script', true) IS DISTINCT FROM 'on' THEN
        RAISE EXCEPTION 'this database has the extension scd2_portable' USING ERRCODE = 'duplicate_object',
            HINT = 'Upgrade it with scd2-tle.sql, and then ALTER EXTENSION scd2_portable UPDATE.';
    END IF;
    -- A schema's owner can replace what is in it.
    FOR found_one IN SELECT nspname, pg_get_userbyid(nspowner) AS owner FROM pg_namespace
                     WHERE nspname IN ('scd2', 'scd2_engine') AND pg_get_userbyid(nspowner) <> current_user LOOP
        RAISE EXCEPTION 'schema "%" belongs to role "%"', found_one.nspname, found_one.owner
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Run this file as that role, or drop or rename the schema.';
    END LOOP;
    IF to_regprocedure('scd2.version()') IS NOT NULL THEN
        EXECUTE 'SELECT scd2.version()' INTO installed;
        IF string_to_array(substring(installed FROM '[0-9]+(?:\.[0-9]+)+'), '.')::int[]
           > string_to_array(release, '.')::int[] THEN
            RAISE EXCEPTION 'this database has scd2 %, which is newer than @VERSION@', installed
                USING ERRCODE = 'object_not_in_prerequisite_state',
                      HINT = 'Take the file of that release, or of a later one.';
        END IF;
    ELSE
        CREATE SCHEMA IF NOT EXISTS scd2;
        CREATE DOMAIN scd2.instant AS text;
        CREATE TYPE scd2.typed_instant AS (value text);
    END IF;
END $$;

CREATE SCHEMA IF NOT EXISTS scd2_engine;
GRANT USAGE ON SCHEMA scd2 TO PUBLIC;

COMMENT ON SCHEMA scd2 IS 'slowly changing dimensions of type 2, portable edition';
COMMENT ON DOMAIN scd2.instant IS 'a date or time as written; one without a zone is read in the definition''s';
COMMENT ON TYPE scd2.typed_instant IS 'internal: a date, timestamp or timestamptz on its way to scd2.instant';
