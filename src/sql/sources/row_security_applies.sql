-- What row_security_active says of the current user, for any role.
CREATE FUNCTION scd2_engine.row_security_applies(relation oid, reader oid) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF pg_get_userbyid(reader) = current_user THEN
        RETURN row_security_active(relation);
    END IF;
    RETURN EXISTS (SELECT FROM pg_class c, pg_roles r
                   WHERE (c.oid, r.oid) = (relation, reader) AND c.relrowsecurity AND NOT (r.rolsuper OR r.rolbypassrls)
                     AND (c.relforcerowsecurity OR NOT pg_has_role(reader, c.relowner, 'USAGE')));
END $$;
