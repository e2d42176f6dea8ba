-- What types can hold, and how their values compare.

-- A type with its collation, for a cast or a column.
CREATE FUNCTION scd2_engine.type_sql(type regtype, typmod int, collation_id oid) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format_type(type, typmod) || coalesce((
        SELECT ' COLLATE ' || collation_id::regcollation FROM pg_type
        WHERE oid = type AND typcollation NOT IN (0, collation_id) AND collation_id <> 0), '');
END $$;

-- Whether values of a type can be sorted. Others are compared by their text.
CREATE FUNCTION scd2_engine.has_order(type regtype) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN type = ANY ('{bool,int2,int4,int8,numeric,float8,text,varchar,uuid,jsonb}'::regtype[])
        OR type = ANY ('{date,timestamp,timestamptz}'::regtype[])
        OR scd2_engine.try(format('SELECT NULL::%s ORDER BY 1', format_type(type, -1))) IS NULL;
END $$;

-- The equality operator of a type that is not built in, and so need not be on the search path.
CREATE FUNCTION scd2_engine.equality_of(type regtype) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((
        SELECT format('OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname)
        FROM pg_opclass c
        JOIN pg_am m ON m.oid = c.opcmethod
        JOIN pg_amop a ON (a.amopfamily, a.amoplefttype, a.amoprighttype) = (c.opcfamily, c.opcintype, c.opcintype)
        JOIN pg_operator o ON o.oid = a.amopopr
        WHERE c.opcdefault AND c.opcintype = type AND m.amname = 'btree' AND a.amopstrategy = 3), '=');
END $$;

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

-- Whether every value of the narrow column's type is one of the wide one's, without loss.
CREATE FUNCTION scd2_engine.type_holds(wide scd2_engine.field, narrow scd2_engine.field) RETURNS boolean
STABLE RETURN scd2_engine.base_holds(wide.base::text, wide.base_typmod, narrow.base::text, narrow.base_typmod);
