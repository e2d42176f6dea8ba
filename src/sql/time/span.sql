-- The time from one instant to another, if there is any.
CREATE FUNCTION scd2_engine.span(starts timestamp, ends timestamp) RETURNS tsmultirange LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN starts < ends THEN tsmultirange(tsrange(starts, ends)) ELSE '{}' END
$$;
