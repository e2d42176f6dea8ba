-- The inverse of instant_of.
CREATE FUNCTION scd2_engine.micros(at timestamp) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE at WHEN '-infinity' THEN -9223372036854775808 WHEN 'infinity' THEN 9223372036854775807
                   ELSE (extract(epoch FROM at) - 946684800) * 1000000 END::bigint
$$;
