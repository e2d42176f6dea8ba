-- Whether every value of the narrow type is one of the wide one's, without loss. Neither is a domain.
CREATE FUNCTION scd2_engine.base_holds(wide_type text, wide_mod int, narrow_type text, narrow_mod int) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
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
