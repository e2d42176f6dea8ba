-- An expression from read_tree, without the casts around it that keep different values different.
CREATE FUNCTION scd2_engine.without_casts(INOUT expression jsonb)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    WHILE CASE expression ->> 'node'
        WHEN 'RELABELTYPE' THEN true
        WHEN 'COERCETODOMAIN' THEN true
        WHEN 'COERCEVIAIO' THEN (expression ->> 'resulttype')::oid::regtype IN ('text', 'varchar')
        WHEN 'FUNCEXPR' THEN EXISTS (SELECT FROM pg_cast c
                                     WHERE c.castfunc = (expression ->> 'funcid')::oid
                                       AND c.castsource::regtype IN ('int2', 'int4', 'int8')
                                       AND c.casttarget::regtype IN ('int2', 'int4', 'int8', 'numeric'))
        -- Releases of PostgreSQL differ in what they call this node and its field.
        ELSE expression ->> 'node' IN ('COLLATE', 'COLLATEEXPR')
             AND (SELECT c.collisdeterministic FROM pg_collation c
                  WHERE c.oid = coalesce(expression ->> 'collOid', expression ->> 'collation')::oid) END
    LOOP
        expression := coalesce(expression -> 'arg', expression -> 'args' -> 0);
    END LOOP;
END $$;
