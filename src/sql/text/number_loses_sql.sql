-- The condition that a number changes if it is stored as another type of number. The range is tested first, since a
-- cast beyond it would fail without naming the column or the value. A decimal counts as held by a float that prints
-- as it, as with 0.1.
CREATE FUNCTION scd2_engine.number_loses_sql(value text, given regtype, kept regtype, kept_typmod int) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_whole  boolean := given IN ('int2', 'int4', 'int8');
    is_float  boolean := given IN ('float4', 'float8');
    number    text := value || CASE WHEN given = 'money'::regtype THEN '::numeric' ELSE '' END;
    converted text := format('%s::%s', value, format_type(kept, kept_typmod));
    scale     int := (((kept_typmod - 4) & 2047) # 1024) - 1024;
    bound     numeric;
    beyond    text := 'false';
    back      text := converted || CASE WHEN is_float THEN '::' || given ELSE '::numeric' END;
BEGIN
    IF kept IN ('int2', 'int4', 'int8') THEN
        bound := CASE kept WHEN 'int2'::regtype THEN 32768 WHEN 'int4'::regtype THEN 2147483648
                           ELSE 9223372036854775808 END;
        beyond := format('%1$s OPERATOR(pg_catalog.<) -%2$s OR %1$s OPERATOR(pg_catalog.>) %3$s',
                         number, bound, bound - 1);
        IF is_whole THEN
            RETURN beyond;
        END IF;
        back := format('pg_catalog.trunc(%s)', number);
    ELSIF kept = 'numeric'::regtype AND kept_typmod >= 0 THEN
        beyond := format('pg_catalog.abs(%1$s::numeric) OPERATOR(pg_catalog.>=) 1e%2$s
                          AND %1$s::numeric OPERATOR(pg_catalog.<>) ''NaN''', value, ((kept_typmod - 4) >> 16) - scale);
    ELSIF kept IN ('float4', 'float8') AND is_whole THEN
        -- The largest bigints round up to a float that is no bigint.
        beyond := format('%s OPERATOR(pg_catalog.>=) 9223372036854775808', converted);
        back := converted || '::bigint';
    ELSIF kept IN ('float4', 'float8') THEN
        beyond := format('pg_catalog.abs(%1$s) OPERATOR(pg_catalog.>) %2$s
                          AND pg_catalog.abs(%1$s) OPERATOR(pg_catalog.<) ''Infinity''',
                         value, CASE kept WHEN 'float4'::regtype THEN '3.4028235e38' ELSE '1.7976931348623157e308' END);
        back := CASE WHEN is_float THEN back ELSE converted || '::pg_catalog.text::numeric' END;
    END IF;
    RETURN format('CASE WHEN %s THEN true ELSE %s OPERATOR(pg_catalog.<>) %s END', beyond, back, number);
END $$;
