-- Refuses a value that would be rounded or cut. It has the value's type, so that it can stand in the value's place in
-- a query.
CREATE FUNCTION scd2_engine.refuse_inexact(value anyelement, name text, kept text, detail text, hint text)
RETURNS anyelement
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shown    text := concat(value);
    category "char";
BEGIN
    -- The code is the one that PostgreSQL has for a value of that kind which does not fit.
    SELECT coalesce(e.typcategory, t.typcategory) INTO category
    FROM pg_type t LEFT JOIN pg_type e ON e.typarray = t.oid
    WHERE t.oid = scd2_engine.base_type(pg_typeof(value));

    RAISE EXCEPTION 'column "%" has the value "%", which type % cannot hold exactly',
        name, CASE WHEN length(shown) > 200 THEN left(shown, 200) || '...' ELSE shown END, kept
        USING DETAIL = detail, HINT = hint,
              ERRCODE = CASE WHEN category = 'N' THEN 'numeric_value_out_of_range'
                             WHEN category IN ('S', 'V') THEN 'string_data_right_truncation'
                             WHEN category IN ('D', 'T') THEN 'datetime_field_overflow'
                             ELSE 'data_exception' END;
END $$;
