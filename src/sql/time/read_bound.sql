-- A bound as an instant, and as SQL to compare with a target's times. "on_clock" is a literal: the earliest time on
-- the target's clock that means "at" or a later instant.
CREATE FUNCTION scd2_engine.read_bound(
    value scd2.instant, time_type regtype, time_zone text,
    OUT at timestamptz, OUT on_clock text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    zone  text := scd2_engine.zone_name(time_zone);
    tick  CONSTANT interval := interval '1 us';
    local timestamp;
    first timestamptz;
BEGIN
    at := scd2.to_timestamptz(value, time_zone);
    IF time_type = 'timestamptz'::regtype THEN
        on_clock := quote_literal(at) || '::pg_catalog.timestamptz';
        RETURN;
    END IF;

    local := least(at AT TIME ZONE zone, (at - tick) AT TIME ZONE zone + tick);
    EXECUTE 'SELECT ' || scd2_engine.timestamptz_sql('$1', 'timestamp', time_zone) INTO first USING local;
    -- The clock has gone back, and shows this time for the second time.
    IF first < at THEN
        IF scd2.to_timestamptz(value, 'UTC') <> scd2.to_timestamptz(value, 'Etc/GMT-1') THEN
            at := first;  -- A bound that names no zone is read as the target's own times are.
        ELSE
            EXECUTE format($q$SELECT min(t)
                              FROM generate_series(date_trunc('minute', $1), $1 + interval '1 day', '1 minute') t
                              WHERE %s >= $2$q$, scd2_engine.timestamptz_sql('t', 'timestamp', time_zone))
                INTO local USING local, at;
        END IF;
    END IF;
    on_clock := quote_literal(local) || '::timestamp';
END $$;
