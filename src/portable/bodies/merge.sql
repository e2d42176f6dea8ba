LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    summary text := (scd2_engine.run(target, range_start, range_end, prune, key_filter, as_of, full_refresh, force, NULL)).summary;
BEGIN
    RAISE NOTICE '% %', (SELECT relname FROM pg_class WHERE oid = target), summary;
END $$;
