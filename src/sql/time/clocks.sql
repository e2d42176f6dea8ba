-- A date, timestamp or timestamptz as the engine holds it.
CREATE FUNCTION scd2_engine.instant(value anyelement) RETURNS timestamp LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN pg_typeof(value) = 'timestamptz'::regtype THEN value::timestamptz AT TIME ZONE 'UTC'
                ELSE value::timestamp END
$$;

-- An instant in UTC, on the clock of a type.
CREATE FUNCTION scd2_engine.to_clock(utc timestamp, type regtype DEFAULT 'timestamp') RETURNS timestamp
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN type = 'timestamptz'::regtype THEN utc ELSE (utc AT TIME ZONE 'UTC')::timestamp END
$$;

-- The inverse of to_utc: local times that the clock skipped belong to the instant of the change.
CREATE FUNCTION scd2_engine.earliest_clock(utc timestamp, type regtype) RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT least(scd2_engine.to_clock(utc, type), scd2_engine.to_clock(utc - interval '1 us', type) + interval '1 us')
$$;

-- The first instant after "low" that has another offset from UTC. It is known not to be after "high".
CREATE FUNCTION scd2_engine.clock_change(low timestamp, high timestamp) RETURNS timestamp
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    before interval := scd2_engine.to_clock(low - interval '1 us') - (low - interval '1 us');
    middle timestamp;
BEGIN
    low := low - interval '1 us';
    WHILE high - low > interval '1 us' LOOP
        middle := low + (high - low) / 2;
        IF scd2_engine.to_clock(middle) - middle = before THEN
            low := middle;
        ELSE
            high := middle;
        END IF;
    END LOOP;
    RETURN high;
END $$;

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
