-- The head comment in its file explains an internal routine. This tells whoever meets it in psql.
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN SELECT p.oid FROM pg_proc p
                   WHERE p.pronamespace = 'scd2_engine'::regnamespace AND obj_description(p.oid, 'pg_proc') IS NULL
    LOOP
        EXECUTE format('COMMENT ON ROUTINE %s IS ''internal: part of scd2''', routine);
    END LOOP;
END $$;
