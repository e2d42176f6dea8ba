-- The name as SQL reads it, unless that is none of "names" and just one of them matches without case.
CREATE FUNCTION scd2_engine.read_name(item text, names text[] DEFAULT '{}') RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    bare   text := btrim(item, E' \t\r\n');
    as_sql text := CASE WHEN bare LIKE '"%"' THEN replace(substr(bare, 2, length(bare) - 2), '""', '"')
                        ELSE lower(bare COLLATE "C") END::name;
BEGIN
    IF as_sql = ANY (names) THEN
        RETURN as_sql;
    END IF;
    RETURN coalesce((SELECT min(n) FROM unnest(names) n
                     WHERE lower(lower(n COLLATE "C") COLLATE "default") = lower(lower(as_sql COLLATE "C") COLLATE "default")
                     HAVING count(DISTINCT n) = 1), as_sql);
END $$;

COMMENT ON FUNCTION scd2_engine.read_name IS 'internal: the column that a name in a list means';
