CREATE FUNCTION scd2.apply(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false
) RETURNS scd2.runs
LANGUAGE sql AS $$
    SELECT result
    FROM scd2_engine.run(target, range_start, range_end, prune, key_filter, as_of, full_refresh, force, NULL)
$$;

COMMENT ON FUNCTION scd2.apply IS 'scd2.merge as a function, which returns the run';
