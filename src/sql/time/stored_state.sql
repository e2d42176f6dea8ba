-- An instant of the state, which both editions store as microseconds since 2000. What is unset is -infinity.
CREATE FUNCTION scd2_engine.instant_of(stored jsonb) RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN stored IS NULL OR stored = '-9223372036854775808' THEN '-infinity'
                WHEN stored = '9223372036854775807' THEN 'infinity'
                ELSE timestamp '2000-01-01' + make_interval(days => (stored::bigint / 86400000000)::int)
                     + stored::bigint % 86400000000 * interval '1 us' END
$$;

-- The inverse of instant_of.
CREATE FUNCTION scd2_engine.micros(at timestamp) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE at WHEN '-infinity' THEN -9223372036854775808 WHEN 'infinity' THEN 9223372036854775807
                   ELSE (extract(epoch FROM at) - 946684800) * 1000000 END::bigint
$$;

-- Ranges of the state, which are stored as their bounds in turn.
CREATE FUNCTION scd2_engine.ranges_of(stored jsonb) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(range_agg(tsrange(starts, ends)), '{}')
            FROM generate_series(0, jsonb_array_length(stored) - 1, 2) i,
                 scd2_engine.instant_of(stored -> i) starts,
                 scd2_engine.instant_of(stored -> (i + 1)) ends);
END $$;

-- The inverse of ranges_of.
CREATE FUNCTION scd2_engine.ranges_json(ranges tsmultirange) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN to_jsonb(ARRAY(SELECT scd2_engine.micros(bound)
                          FROM unnest(ranges) r, unnest(ARRAY[lower(r), upper(r)]) bound
                          ORDER BY bound));
END $$;
