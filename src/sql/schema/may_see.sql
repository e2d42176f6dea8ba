-- A definition's SQL can hold secrets, and a run's counts tell of the rows. Whoever can become the owner could read
-- them anyway. catalog_read() in C has the same rule.
CREATE OR REPLACE FUNCTION scd2_engine.may_see(target regclass) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    can_become CONSTANT text := CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER'
                                     ELSE 'SET' END;
BEGIN
    RETURN pg_has_role('pg_monitor', 'USAGE') OR EXISTS (
        SELECT FROM pg_class c
        WHERE c.oid = target
          AND (has_any_column_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')
               OR pg_has_role(c.relowner, 'USAGE') OR pg_has_role(c.relowner, can_become)));
END $$;

GRANT EXECUTE ON FUNCTION scd2_engine.may_see TO PUBLIC;

COMMENT ON FUNCTION scd2_engine.may_see IS 'internal: whether the catalog shows a target to the current role';
