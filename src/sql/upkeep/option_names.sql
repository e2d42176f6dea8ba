CREATE FUNCTION scd2_engine.option_names() RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_remove(p.proargnames[2:], 'force') FROM pg_proc p WHERE p.oid = 'scd2.define'::text::regproc
$$;

COMMENT ON FUNCTION scd2_engine.option_names IS 'internal: the options of scd2.define';
