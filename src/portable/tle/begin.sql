-- scd2 @VERSION@, portable edition, for pg_tle. Run this file as a member of pgtle_admin. Then run
-- CREATE EXTENSION scd2_portable, or ALTER EXTENSION scd2_portable UPDATE.
DO $register$
DECLARE
    script CONSTANT pg_catalog.text := $extension$
