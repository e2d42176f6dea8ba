-- scd2 @VERSION@, portable edition. Run this file as a role that has CREATE on the database.
-- It is one statement, so it installs or upgrades wholly or not at all.
DO $install$
DECLARE
    names  pg_catalog.text[] := '{search_path,check_function_bodies,client_min_messages}'::pg_catalog.text[];
    before pg_catalog.text[] := ARRAY(SELECT pg_catalog.current_setting(n) FROM pg_catalog.unnest(names) n);
    detail pg_catalog.text;
    hint   pg_catalog.text;
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL check_function_bodies = off;
SET LOCAL client_min_messages = warning;
EXECUTE $script$
@include src/portable/install/schemas.sql
@shared src/sql/schema/3_tables.sql
@include src/portable/install/types.sql
@include src/portable/text/*.sql
@include src/portable/time/*.sql
@include src/portable/definition/*.sql
@stages src/portable/stages/*.sql
@include src/portable/engine/*.sql
@include src/portable/run/*.sql
@shared src/sql/schema/4_views.sql
@include src/portable/install/to_timestamptz.sql
@shared src/sql/routines/*.sql
@include src/portable/install/left_out.sql
@include src/portable/install/overloads.sql
@shared src/sql/final/*.sql
@include src/portable/install/rights.sql
$script$;
PERFORM set_config(name, value, true) FROM unnest(names, before) setting (name, value);
EXCEPTION WHEN OTHERS THEN
    -- The error's context would be this whole file.
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM, DETAIL = pg_catalog.concat_ws(' ', nullif(detail, ''), 'Nothing was changed.'),
                HINT = coalesce(nullif(hint, ''), 'The file needs PostgreSQL 15 or later, and CREATE on the database.');
END $install$;
