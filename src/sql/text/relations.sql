-- A relation's name, without schema or quotes.
CREATE FUNCTION scd2_engine.table_name(relation regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.relname::text COLLATE "default" FROM pg_class c WHERE c.oid = relation
$$;

-- The qualified name of a relation, and so of its row type. Always with its schema, since a table may be named like a
-- built-in type.
CREATE FUNCTION scd2_engine.qualified_name(relation regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname) FROM pg_class c WHERE c.oid = relation
$$;

-- Like qualified_name, but a temporary schema is pg_temp, as in the sources that a definition stores.
CREATE FUNCTION scd2_engine.qualified(relation regclass) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('%I.%I', CASE n.oid WHEN pg_my_temp_schema() THEN 'pg_temp' ELSE n.nspname END, c.relname)
            FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = relation);
END $$;

-- The names of a relation's columns.
CREATE FUNCTION scd2_engine.columns_of(relation regclass) RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT a.attname::text FROM pg_attribute a
                 WHERE a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)
$$;

-- A table with its partitions and children.
CREATE FUNCTION scd2_engine.parts_of(relation regclass) RETURNS oid[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE parts (part) AS (
        SELECT relation::oid
        UNION
        SELECT i.inhrelid FROM pg_inherits i JOIN parts ON i.inhparent = part)
    SELECT array_agg(part) FROM parts
$$;
