$extension$;
    summary CONSTANT pg_catalog.text := 'slowly changing dimensions of type 2, portable edition';
    path    CONSTANT pg_catalog.text := pg_catalog.current_setting('search_path');
    known   pg_catalog.text[];
    earlier pg_catalog.text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_tle') THEN
        RAISE EXCEPTION 'this database does not have the extension pg_tle' USING ERRCODE = 'undefined_object',
            HINT = 'Run CREATE EXTENSION pg_tle first, or install scd2-portable.sql, which does not need it.';
    ELSIF NOT pg_has_role('pgtle_admin', 'USAGE') THEN
        RAISE EXCEPTION 'role "%" may not register extensions with pg_tle', current_user
            USING ERRCODE = 'insufficient_privilege', HINT = 'Run this file as a member of pgtle_admin.';
    END IF;

    known := ARRAY(SELECT v.version FROM pgtle.available_extension_versions() v WHERE v.name = 'scd2_portable'
                   ORDER BY string_to_array(v.version, '.')::int[] DESC);
    IF string_to_array(known[1], '.')::int[] > string_to_array('@VERSION@', '.')::int[] THEN
        RAISE EXCEPTION 'this database has scd2 %, which is newer than @VERSION@', known[1]
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'Take the file of that release, or of a later one.';
    ELSIF known = '{}' AND to_regprocedure('pgtle.install_extension(text, text, text, text, text[])') IS NOT NULL THEN
        -- Before 1.5, pg_tle cannot fix an extension's schema.
        PERFORM pgtle.install_extension('scd2_portable', '@VERSION@', summary, script);
    ELSIF known = '{}' THEN
        -- The script makes its own schemas. In any other than pg_catalog, the extension would be dropped with that one.
        PERFORM pgtle.install_extension('scd2_portable', '@VERSION@', summary, script, NULL, 'pg_catalog');
    ELSIF known[1] <> '@VERSION@' THEN
        PERFORM pgtle.install_extension_version_sql('scd2_portable', '@VERSION@', script);
        FOREACH earlier IN ARRAY known LOOP
            PERFORM pgtle.install_update_path('scd2_portable', earlier, '@VERSION@', script);
        END LOOP;
        PERFORM pgtle.set_default_version('scd2_portable', '@VERSION@');
    END IF;
    PERFORM set_config('search_path', path, true);
END $register$;
