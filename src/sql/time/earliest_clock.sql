-- The inverse of to_utc: local times that the clock skipped belong to the instant of the change.
CREATE FUNCTION scd2_engine.earliest_clock(utc timestamp, type regtype) RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT least(scd2_engine.to_clock(utc, type), scd2_engine.to_clock(utc - interval '1 us', type) + interval '1 us')
$$;
