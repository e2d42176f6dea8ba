-- The first instant at which the clock of a type shows this time or a later one.
CREATE FUNCTION scd2_engine.to_utc(at timestamp, type regtype DEFAULT 'timestamp') RETURNS timestamp
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    early timestamp;
    late  timestamp;
BEGIN
    IF type = 'timestamptz'::regtype OR NOT isfinite(at) THEN
        RETURN at;
    END IF;
    -- Of a time that comes twice, a cast takes the second.
    early := at - (scd2_engine.to_clock(at - interval '1 day') - (at - interval '1 day'));
    late := at::timestamptz AT TIME ZONE 'UTC';
    RETURN CASE at WHEN scd2_engine.to_clock(early) THEN early WHEN scd2_engine.to_clock(late) THEN late
                   ELSE scd2_engine.clock_change(late - (scd2_engine.to_clock(late) - at), late) END;
END $$;
