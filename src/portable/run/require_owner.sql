-- A definition's SQL is its owner's code, and PL/pgSQL cannot run that with the owner's rights alone.
CREATE FUNCTION scd2_engine.require_owner(target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('insufficient_privilege', format('must be owner of target "%s"', relname),
                                    format('In the portable edition, only role "%s" may do this. Use SET ROLE.', pg_get_userbyid(relowner)))
            FROM pg_class WHERE oid = target AND pg_get_userbyid(relowner) <> current_user);
END $$;
