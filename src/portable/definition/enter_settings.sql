-- Puts the settings in force that define saved. They last until the routine that the user called ends.
CREATE FUNCTION scd2_engine.enter_settings(options jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT set_config('DateStyle', 'ISO, ' || coalesce(options ->> 'date_order', 'YMD'), true)
        || set_config('IntervalStyle', coalesce(options ->> 'interval_style', 'postgres'), true)
        || set_config('search_path', options ->> 'search_path', true)
$$;
