-- Whether an INSERT converts values of one base type to another.
CREATE FUNCTION scd2_engine.can_assign(given regtype, kept regtype) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT CASE WHEN given = kept OR k.typcategory = 'S' THEN true
                    WHEN g.typcategory = 'A' AND k.typcategory = 'A' THEN
                        scd2_engine.can_assign(scd2_engine.base_type(g.typelem), scd2_engine.base_type(k.typelem))
                    ELSE false END
               OR EXISTS (SELECT FROM pg_cast c WHERE (c.castsource, c.casttarget) = (g.oid, k.oid)
                                                  AND c.castcontext <> 'e')
        FROM pg_type g, pg_type k WHERE g.oid = given AND k.oid = kept);
END $$;
