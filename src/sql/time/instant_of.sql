-- An instant of the state, which both editions store as microseconds since 2000. What is unset is -infinity.
CREATE FUNCTION scd2_engine.instant_of(stored jsonb) RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN stored IS NULL OR stored = '-9223372036854775808' THEN '-infinity'
                WHEN stored = '9223372036854775807' THEN 'infinity'
                ELSE timestamp '2000-01-01' + make_interval(days => (stored::bigint / 86400000000)::int)
                     + stored::bigint % 86400000000 * interval '1 us' END
$$;
