-- Ranges of the state, which are stored as their bounds in turn.
CREATE FUNCTION scd2_engine.ranges_of(stored jsonb) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(range_agg(tsrange(scd2_engine.instant_of(stored -> i), scd2_engine.instant_of(stored -> (i + 1)))), '{}')
            FROM generate_series(0, jsonb_array_length(stored) - 1, 2) i);
END $$;
