LANGUAGE sql AS $$
    SELECT result FROM scd2_engine.run(target, range_start, range_end, prune, key_filter, as_of, full_refresh, force, NULL)
$$;
