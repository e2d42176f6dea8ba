-- A literal to compare with values of a type. It means the same under any settings.
CREATE FUNCTION scd2_engine.instant_sql(at timestamp, type regtype) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('%L::pg_catalog.%s', scd2_engine.instant_text(at, type),
                  CASE WHEN type = 'timestamptz'::regtype THEN 'timestamptz' ELSE 'timestamp' END)
$$;
