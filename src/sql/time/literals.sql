-- An instant on the clock of a type, as that type shows it.
CREATE FUNCTION scd2_engine.instant_text(at timestamp, type regtype) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN type = 'timestamptz'::regtype THEN (at AT TIME ZONE 'UTC')::text
                WHEN type = 'date'::regtype AND at = date_trunc('day', at) THEN at::date::text
                ELSE at::text END
$$;

-- A literal to compare with values of a type. It means the same under any settings.
CREATE FUNCTION scd2_engine.instant_sql(at timestamp, type regtype) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('%L::pg_catalog.%s', scd2_engine.instant_text(at, type),
                  CASE WHEN type = 'timestamptz'::regtype THEN 'timestamptz' ELSE 'timestamp' END)
$$;
