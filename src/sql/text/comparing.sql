-- SQL that compares two values by their type's equality, or else by their bytes. The search path must not choose the
-- operator: without citext's schema, = would be that of text, and the = of box compares areas.
CREATE FUNCTION scd2_engine.equals_sql(one text, other text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base     regtype := scd2_engine.base_type(type);
    equality text;
BEGIN
    SELECT format('%s.%s', o.oprnamespace::regnamespace, o.oprname) INTO equality
    FROM pg_opclass c
    JOIN pg_am am ON am.oid = c.opcmethod
    JOIN pg_amop m ON (m.amopfamily, m.amoplefttype, m.amoprighttype) = (c.opcfamily, c.opcintype, c.opcintype)
    JOIN pg_operator o ON o.oid = m.amopopr
    WHERE c.opcdefault AND c.opcintype = base AND (am.amname, m.amopstrategy) IN (('btree', 3), ('hash', 1))
    ORDER BY am.amname LIMIT 1;

    IF NOT FOUND THEN
        -- Arrays and rows have an equality if their parts do, which the parser knows best.
        BEGIN
            EXECUTE format('SELECT DISTINCT NULL::%s', base);
        EXCEPTION WHEN undefined_function THEN
            RETURN format('(ROW(%s)::pg_catalog.record OPERATOR(pg_catalog.*=) ROW(%s)::pg_catalog.record)',
                          one, other);
        END;
        -- The operators of enums do not look through a domain.
        IF base <> type AND (SELECT t.typtype = 'e' FROM pg_type t WHERE t.oid = base) THEN
            RETURN format('((%1$s)::%3$s OPERATOR(pg_catalog.=) (%2$s)::%3$s)', one, other, base);
        END IF;
    END IF;
    RETURN format('(%s OPERATOR(%s) %s)', one, coalesce(equality, 'pg_catalog.='), other);
END $$;

-- SQL for IS DISTINCT FROM, by the comparison that runs use.
CREATE FUNCTION scd2_engine.differs_sql(one text, other text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format('NOT coalesce(%s, pg_catalog.num_nulls(%s, %s) OPERATOR(pg_catalog.=) 2)',
                  scd2_engine.equals_sql(one, other, type), one, other);
END $$;

-- SQL for a join on one column of a key, in which NULL matches NULL. IS NOT DISTINCT FROM cannot be hashed. The
-- equality of arrays can, and takes NULL for a value, but is slow. So for the usual types of a key, NULL is hashed as
-- some value and then told from it.
CREATE FUNCTION scd2_engine.same_key_sql(one text, other text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base  regtype := scd2_engine.base_type(type);
    value text := CASE WHEN base = ANY ('{int2,int4,int8,numeric,text,varchar}'::regtype[]) THEN '0'
                       WHEN base = 'uuid'::regtype THEN repeat('0', 32) END;
BEGIN
    -- Arrays need the test for NULL too: in an array, a NULL array is an empty one.
    RETURN format(CASE WHEN value IS NULL THEN 'ARRAY[%1$s] OPERATOR(pg_catalog.=) ARRAY[%2$s]'
                       ELSE 'coalesce(%1$s, %3$L::%4$s) OPERATOR(pg_catalog.=) coalesce(%2$s, %3$L::%4$s)' END
                  || ' AND pg_catalog.num_nulls(%1$s, %2$s) OPERATOR(pg_catalog.<>) 1',
                  one, other, value, (SELECT 'pg_catalog.' || t.typname FROM pg_type t WHERE t.oid = base));
END $$;
