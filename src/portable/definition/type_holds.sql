-- Whether every value of the inner column's type is one of the outer's, without loss.
CREATE FUNCTION scd2_engine.type_holds(wide scd2_engine.field, narrow scd2_engine.field) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    a       text := wide.base;
    b       text := narrow.base;
    m       int := wide.base_typmod;
    n       int := narrow.base_typmod;
    strings text[] := '{text,character varying,character,name}'::text[];
    digits  int;
    m_scale int := (((m - 4) & 2047) # 1024) - 1024;
    n_scale int := (((n - 4) & 2047) # 1024) - 1024;
BEGIN
    IF a LIKE '%[]' AND b LIKE '%[]' THEN
        a := left(a, -2);
        b := left(b, -2);
    END IF;
    digits := CASE b WHEN 'smallint' THEN 5 WHEN 'integer' THEN 10 WHEN 'bigint' THEN 19 END;
    RETURN coalesce(CASE
        WHEN a = b OR a IN ('text', 'character varying') AND b = ANY (strings) THEN
            m < 0 OR m = n OR a LIKE 'time%' AND m = 6 OR n >= 0 AND CASE a
                WHEN 'numeric' THEN m_scale >= n_scale AND ((m - 4) >> 16) - m_scale >= ((n - 4) >> 16) - n_scale
                ELSE m > n AND (a LIKE 'time%' OR a = ANY (strings) OR a = 'bit varying') END
        WHEN a = 'numeric' THEN digits > 0 AND (m < 0 OR m_scale >= 0 AND ((m - 4) >> 16) - m_scale >= digits)
        ELSE (a, b) IN (('integer', 'smallint'), ('bigint', 'smallint'), ('bigint', 'integer'), ('real', 'smallint'),
                        ('double precision', 'smallint'), ('double precision', 'integer'), ('double precision', 'real'),
                        ('timestamp without time zone', 'date')) END, false);
END $$;
