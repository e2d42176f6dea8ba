-- Reads a value of scd2.instant onto the clock of a type. With "counts_days" it is a bound, which
-- lies in the day that has begun even if the clock then went back.
CREATE FUNCTION scd2_engine.read_instant(
    value text, name text, type regtype, counts_days boolean DEFAULT false
) RETURNS timestamp
LANGUAGE plpgsql STABLE STRICT SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    zone      text := current_setting('TimeZone');
    utc       timestamp;
    local     timestamp;
    is_local  boolean;
    has_zone  boolean;
    midnight  timestamp;
BEGIN
    BEGIN
        utc := value::timestamptz AT TIME ZONE 'UTC';
        local := value::timestamp;
    EXCEPTION WHEN data_exception THEN
        PERFORM scd2_engine.fail(SQLSTATE, format('%s "%s" is not a valid date or time', name, value),
            'Write it with the year first: ''2025-03-01'' or ''2025-03-01 12:00+01''.');
    END;
    is_local := local::timestamptz AT TIME ZONE 'UTC' = utc;
    IF type = 'timestamptz'::regtype THEN
        RETURN CASE WHEN is_local AND local = date_trunc('day', local) THEN scd2_engine.to_utc(local) ELSE utc END;
    END IF;
    -- Only a text that names its zone means the same instant in another.
    PERFORM set_config('TimeZone', CASE WHEN local = utc THEN 'Etc/GMT-1' ELSE 'UTC' END, true);
    has_zone := value::timestamptz AT TIME ZONE 'UTC' = utc;
    PERFORM set_config('TimeZone', zone, true);
    local := CASE WHEN is_local THEN local ELSE scd2_engine.earliest_clock(utc, type) END;
    midnight := date_trunc('day', local - interval '1 us') + interval '1 day';
    IF counts_days AND has_zone AND isfinite(local) AND utc > scd2_engine.to_utc(midnight) THEN
        RETURN midnight + (utc - scd2_engine.to_utc(midnight));
    END IF;
    RETURN local;
END $$;
