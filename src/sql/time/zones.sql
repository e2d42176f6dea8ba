-- Makes a zone the session's until the calling routine ends, and returns its usual spelling.
-- The other routines on time work in that zone. AT TIME ZONE would read CET as an abbreviation.
CREATE FUNCTION scd2_engine.set_zone(zone text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF zone ~ '^[^-+0-9/]*[-+0-9][-+0-9:. ]*$' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('time_zone "%s" is a bare offset', zone),
            'Use a name from pg_timezone_names, such as Europe/Berlin.',
            'PostgreSQL would read a positive offset as west of Greenwich.');
    END IF;
    BEGIN
        RETURN set_config('TimeZone', CASE WHEN zone ILIKE 'interval%' THEN '?' ELSE zone END, true);
    EXCEPTION WHEN invalid_parameter_value THEN
        RETURN scd2_engine.fail('invalid_parameter_value', format('time_zone "%s" is not known', zone),
            'Use a name from pg_timezone_names, such as UTC or Europe/Berlin.');
    END;
END $$;

-- A definition's time_zone, as AT TIME ZONE must be given it. AT TIME ZONE reads CET as an abbreviation, which has no
-- summer time. A colon asks for the zone.
CREATE FUNCTION scd2_engine.zone_name(time_zone text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN time_zone IN ('UTC', 'Etc/UTC', 'GMT') THEN 'UTC'
                WHEN time_zone ~ '^[A-Za-z]+$' THEN ':' || time_zone
                ELSE time_zone END
$$;
