CREATE FUNCTION scd2_engine.ranges_in_utc(ranges tsmultirange, type regtype) RETURNS tsmultirange LANGUAGE sql STABLE AS $$
    SELECT coalesce(range_agg(tsrange(scd2_engine.to_utc(lower(r), type), scd2_engine.to_utc(upper(r), type))), '{}') FROM unnest(ranges) r
$$;
