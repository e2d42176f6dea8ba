-- The qualified name of something in a target's schema that is named after it.
CREATE FUNCTION scd2_engine.name_beside(target regclass, suffix text) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname || suffix) FROM pg_class c WHERE c.oid = target
$$;
