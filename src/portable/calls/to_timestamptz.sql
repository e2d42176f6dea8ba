CREATE FUNCTION scd2.to_timestamptz(value scd2.instant, time_zone text) RETURNS timestamptz
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' AS $$
BEGIN
    PERFORM scd2_engine.set_zone(time_zone);
    RETURN scd2_engine.read_instant(scd2_engine.require_unambiguous(value, 'value'), 'value', 'timestamptz')
           AT TIME ZONE 'UTC';
END $$;

COMMENT ON FUNCTION scd2.to_timestamptz IS 'the instant that a bound means in a time zone';
