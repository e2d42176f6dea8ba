CREATE PROCEDURE scd2.merge(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false
)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    summary text := (scd2_engine.run(target, range_start, range_end, prune, key_filter, as_of,
                                     full_refresh, force, NULL)).summary;
BEGIN
    RAISE NOTICE '% %', (SELECT relname FROM pg_class WHERE oid = target), summary;
END $$;

COMMENT ON PROCEDURE scd2.merge IS 'merges a range of the source, or whatever is new, into the target';
