-- A date, timestamp or timestamptz as the engine holds it.
CREATE FUNCTION scd2_engine.instant(value anyelement) RETURNS timestamp LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN pg_typeof(value) = 'timestamptz'::regtype THEN value::timestamptz AT TIME ZONE 'UTC' ELSE value::timestamp END
$$;
