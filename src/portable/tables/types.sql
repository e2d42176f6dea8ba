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
LANGUAGE plpgsql STABLE AS $$
DECLARE
    wide_type    text := wide.base;
    narrow_type  text := narrow.base;
    wide_mod     int := wide.base_typmod;
    narrow_mod   int := narrow.base_typmod;
    strings      text[] := '{text,character varying,character,name}'::text[];
    -- For numeric: the digits after the point, and before it.
    wide_scale   int := (((wide_mod - 4) & 2047) # 1024) - 1024;
    narrow_scale int := (((narrow_mod - 4) & 2047) # 1024) - 1024;
    wide_whole   int := ((wide_mod - 4) >> 16) - wide_scale;
    narrow_whole int := ((narrow_mod - 4) >> 16) - narrow_scale;
BEGIN
    IF wide_type LIKE '%[]' AND narrow_type LIKE '%[]' THEN
        wide_type := left(wide_type, -2);
        narrow_type := left(narrow_type, -2);
    END IF;

    IF wide_type = narrow_type OR wide_type IN ('text', 'character varying') AND narrow_type = ANY (strings) THEN
        RETURN CASE
            WHEN wide_mod < 0 OR wide_mod = narrow_mod OR wide_type LIKE 'time%' AND wide_mod = 6 THEN true
            WHEN narrow_mod < 0 THEN false
            WHEN wide_type = 'numeric' THEN wide_scale >= narrow_scale AND wide_whole >= narrow_whole
            ELSE wide_mod > narrow_mod
                 AND (wide_type LIKE 'time%' OR wide_type = ANY (strings) OR wide_type = 'bit varying') END IS TRUE;
    ELSIF wide_type = 'numeric' THEN
        narrow_whole := CASE narrow_type WHEN 'smallint' THEN 5 WHEN 'integer' THEN 10 WHEN 'bigint' THEN 19 END;
        RETURN (narrow_whole > 0 AND (wide_mod < 0 OR wide_scale >= 0 AND wide_whole >= narrow_whole)) IS TRUE;
    END IF;
    RETURN (wide_type, narrow_type) IN (
        ('integer', 'smallint'), ('bigint', 'smallint'), ('bigint', 'integer'), ('real', 'smallint'),
        ('double precision', 'smallint'), ('double precision', 'integer'), ('double precision', 'real'),
        ('timestamp without time zone', 'date')) IS TRUE;
END $$;
