CREATE FUNCTION scd2_engine.parts_of(relation regclass) RETURNS oid[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE parts (part) AS (
        SELECT relation::oid
        UNION
        SELECT i.inhrelid FROM pg_inherits i JOIN parts ON i.inhparent = part)
    SELECT array_agg(part) FROM parts
$$;

COMMENT ON FUNCTION scd2_engine.parts_of IS 'internal: a table with its partitions and children';
