-- With no settings of its own, since it reads the caller's.
CREATE FUNCTION scd2_engine.session_settings() RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT pg_catalog.jsonb_build_object(
        'search_path', pg_catalog.current_setting('search_path'),
        'date_order', pg_catalog.right(pg_catalog.current_setting('DateStyle'), 3),
        'interval_style', pg_catalog.current_setting('IntervalStyle'),
        'time_zone', pg_catalog.current_setting('TimeZone'))
$$;

COMMENT ON FUNCTION scd2_engine.session_settings IS 'internal: the settings by which the caller''s SQL is read';
