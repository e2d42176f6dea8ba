-- Whether a row of the catalog was written for this table. That of a dropped one keeps its number, which
-- after a restore may be anybody's table. That table has neither the same owner nor the same name.
CREATE FUNCTION scd2_engine.is_sealed(portable jsonb, target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT portable ->> 'owner' = pg_get_userbyid(relowner) OR portable ->> 'name' = scd2_engine.qualified(target) FROM pg_class WHERE oid = target);
END $$;
