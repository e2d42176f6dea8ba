-- The first instant after "low" that has another offset from UTC. It is known not to be after "high".
CREATE FUNCTION scd2_engine.clock_change(low timestamp, high timestamp) RETURNS timestamp LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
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
