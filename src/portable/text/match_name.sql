-- The name that an item means: as SQL reads it, else the only match without case, else NULL.
CREATE FUNCTION scd2_engine.match_name(item text, names text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    name text := scd2_engine.parse_name(item);
BEGIN
    IF name = ANY (names) THEN
        RETURN name;
    END IF;
    RETURN (SELECT min(n) FROM unnest(names) n
            WHERE lower(lower(n COLLATE "C") COLLATE "default") = lower(lower(name COLLATE "C") COLLATE "default") HAVING count(*) = 1);
END $$;
