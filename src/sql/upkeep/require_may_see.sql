-- Refuses a role from which the catalog hides a target. A routine calls this when it finds no definition.
CREATE FUNCTION scd2_engine.require_may_see(target regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text := (SELECT c.relname FROM pg_class c WHERE c.oid = target);
BEGIN
    IF name IS NOT NULL AND NOT scd2_engine.may_see(target) THEN
        RAISE EXCEPTION 'permission denied for table %', name
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'A definition is shown only to roles that may read a column of its target.';
    END IF;
END $$;
