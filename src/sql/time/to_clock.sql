-- An instant in UTC, on the clock of a type.
CREATE FUNCTION scd2_engine.to_clock(utc timestamp, type regtype DEFAULT 'timestamp') RETURNS timestamp
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN type = 'timestamptz'::regtype THEN utc ELSE (utc AT TIME ZONE 'UTC')::timestamp END
$$;
