-- AT TIME ZONE reads CET as an abbreviation, which has no summer time. A colon asks for the zone.
CREATE FUNCTION scd2_engine.zone_name(time_zone text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN time_zone IN ('UTC', 'Etc/UTC', 'GMT') THEN 'UTC'
                WHEN time_zone ~ '^[A-Za-z]+$' THEN ':' || time_zone
                ELSE time_zone END
$$;

COMMENT ON FUNCTION scd2_engine.zone_name IS 'internal: a definition''s time_zone, as AT TIME ZONE must be given it';
