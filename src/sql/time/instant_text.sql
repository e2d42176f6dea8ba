-- An instant on the clock of a type, as that type shows it.
CREATE FUNCTION scd2_engine.instant_text(at timestamp, type regtype) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN type = 'timestamptz'::regtype THEN (at AT TIME ZONE 'UTC')::text
                WHEN type = 'date'::regtype AND at = date_trunc('day', at) THEN at::date::text ELSE at::text END
$$;
