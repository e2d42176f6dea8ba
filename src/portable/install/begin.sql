-- scd2 @VERSION@, portable edition. Run this file as a role that has CREATE on the database.
-- It is one statement, so it installs or upgrades wholly or not at all.
DO $install$
DECLARE
    names  pg_catalog.text[] := ARRAY['search_path', 'check_function_bodies', 'client_min_messages',
                                      'standard_conforming_strings'];
    before pg_catalog.text[] := ARRAY(SELECT pg_catalog.current_setting(n) FROM pg_catalog.unnest(names) n);
    detail pg_catalog.text;
    hint   pg_catalog.text;
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL check_function_bodies = off;
SET LOCAL client_min_messages = warning;
SET LOCAL standard_conforming_strings = on;
EXECUTE $script$
