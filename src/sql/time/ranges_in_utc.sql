CREATE FUNCTION scd2_engine.ranges_in_utc(ranges tsmultirange, type regtype) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(range_agg(tsrange(scd2_engine.to_utc(lower(r), type), scd2_engine.to_utc(upper(r), type))), '{}') FROM unnest(ranges) r);
END $$;
