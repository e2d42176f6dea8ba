-- IS NOT DISTINCT FROM cannot be hashed. The equality of arrays can, and takes NULL for a value,
-- but is slow. So for the usual types of a key, NULL is hashed as some value and then told from it.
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

COMMENT ON FUNCTION scd2_engine.same_key_sql IS 'internal: SQL for a join on one column of a key, in which NULL matches NULL';
