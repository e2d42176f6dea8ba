-- Whether the caller may SET ROLE to a role.
CREATE FUNCTION scd2_engine.may_become(owner regrole) RETURNS boolean
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT pg_has_role(owner, CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER'
                                   ELSE 'SET' END)
$$;

-- Whether the caller may change the targets of a role. Only the extension can run a definition with the rights of
-- another role.
CREATE FUNCTION scd2_engine.may_act_as(owner regrole) RETURNS boolean
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT pg_get_userbyid(owner) = current_user OR scd2.version() LIKE '%(extension)' AND scd2_engine.may_become(owner)
$$;
