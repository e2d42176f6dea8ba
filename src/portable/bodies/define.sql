LANGUAGE sql AS $$
    SELECT scd2_engine.define(target, pg_catalog.jsonb_build_object(
        'date_order', pg_catalog.right(pg_catalog.current_setting('DateStyle'), 3), 'interval_style', pg_catalog.current_setting('IntervalStyle'),
@arguments
    ), force, pg_catalog.current_setting('search_path'), pg_catalog.current_setting('TimeZone'))
$$;
