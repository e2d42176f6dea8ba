-- SQL for the instant that a time on a target's clock means. A local time means the first instant at which the clock
-- shows it or a later one, as in a run. AT TIME ZONE would take the second of two midnights, and put a skipped 02:30
-- after 03:00. The text calls nothing in this schema, so that a view made of it outlives the extension.
CREATE FUNCTION scd2_engine.timestamptz_sql(value text, time_type regtype, time_zone text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    zone      text := scd2_engine.zone_name(time_zone);
    local     text := format('(%s)::timestamp', value);
    plain     text := format('(%s AT TIME ZONE %L)', local, zone);
    -- By the offset of the day before.
    unchanged text := format($q$((%s OPERATOR(pg_catalog.-) interval '1 day') AT TIME ZONE %L
                                 OPERATOR(pg_catalog.+) interval '24 hours')$q$, local, zone);
BEGIN
    RETURN CASE
        WHEN time_type = 'timestamptz'::regtype THEN value
        WHEN zone = 'UTC' THEN plain
        ELSE format($q$CASE WHEN %1$s AT TIME ZONE %4$L OPERATOR(pg_catalog.=) %3$s THEN %1$s
                            WHEN %2$s AT TIME ZONE %4$L OPERATOR(pg_catalog.=) %3$s THEN %2$s
                            ELSE pg_catalog.date_trunc('hour', %3$s) AT TIME ZONE %4$L END$q$,
                    unchanged, plain, local, zone)
    END;
END $$;
