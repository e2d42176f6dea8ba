-- A procedure that commits can have no SET clause.
CREATE PROCEDURE scd2.backfill(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    batch interval DEFAULT '1 month',
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    only_missing boolean DEFAULT false,
    force boolean DEFAULT false
)
LANGUAGE plpgsql AS $$
DECLARE
    planned    record;
    started_at pg_catalog.timestamptz;
    summary    pg_catalog.text;
BEGIN
    planned := scd2_engine.plan_batches(target, range_start, range_end, batch, key_filter, only_missing, true);
    -- In a transaction block this fails before anything is merged.
    COMMIT;
    started_at := pg_catalog.clock_timestamp();
    IF pg_catalog.cardinality(planned.batches) OPERATOR(pg_catalog.=) 0 THEN
        RAISE NOTICE '% has nothing to backfill', (planned.job).name;
    END IF;
    FOR i IN 1 .. pg_catalog.cardinality(planned.batches) LOOP
        summary := (scd2_engine.run(target, NULL, NULL, prune, key_filter, NULL, false, force,
                                    pg_catalog.multirange(planned.batches[i]))).summary;
        COMMIT;
        RAISE NOTICE '% batch % of % %; % left',
            (planned.job).name, i, pg_catalog.cardinality(planned.batches), summary,
            scd2_engine.time_left(started_at, i, pg_catalog.cardinality(planned.batches));
    END LOOP;
    PERFORM scd2_engine.finish_backfill(target, (planned.job).options, planned.marks);
END $$;

COMMENT ON PROCEDURE scd2.backfill IS 'merges a range in batches, and commits each';
