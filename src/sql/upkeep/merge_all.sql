-- Merges and commits each target in the order of merge_order. A procedure that commits can have no search_path of its
-- own, so every name here is qualified.
CREATE PROCEDURE scd2.merge_all(pattern text DEFAULT '%', own_only boolean DEFAULT false)
LANGUAGE plpgsql AS $$
DECLARE
    step     record;
    unmerged pg_catalog.regclass[] := '{}'::pg_catalog.regclass[];
    failed   pg_catalog.text[];
    skipped  pg_catalog.text[];
    detail   pg_catalog.text;
    advice   pg_catalog.text;
    is_idle  boolean;
BEGIN
    FOR step IN SELECT * FROM scd2_engine.merge_order(coalesce(pattern, '%'), own_only) LOOP
        -- Coming first, this also refuses a transaction block before any work is done.
        COMMIT;
        IF step.upstream OPERATOR(pg_catalog.&&) unmerged THEN
            RAISE WARNING 'skipping %, because a target that it reads was not merged', step.name;
            skipped := pg_catalog.array_append(skipped, step.name);
            unmerged := pg_catalog.array_append(unmerged, step.target);
        ELSIF step.is_distributed THEN
            -- Shards commit separately, so such a run refuses a subtransaction.
            CALL scd2.merge(step.target);
        ELSE
            BEGIN
                CALL scd2.merge(step.target);
                -- A deferred constraint would otherwise fail the COMMIT, and with it the call.
                SET CONSTRAINTS ALL IMMEDIATE;
            EXCEPTION WHEN OTHERS OR assert_failure THEN
                -- One that was dropped or forgotten since the call began is no failure.
                CONTINUE WHEN NOT EXISTS (SELECT FROM scd2.definitions d
                                          WHERE d.target OPERATOR(pg_catalog.=) step.target);
                GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, advice = PG_EXCEPTION_HINT;
                RAISE WARNING 'could not merge %: %', step.name, SQLERRM
                    USING ERRCODE = SQLSTATE, DETAIL = coalesce(nullif(detail, ''), 'The target is as it was.'),
                          HINT = coalesce(nullif(advice, ''),
                                          'scd2.merge on that target shows where the error arises.');
                PERFORM scd2_engine.record_failure(step.target);
                failed := pg_catalog.array_append(failed, step.name);
                unmerged := pg_catalog.array_append(unmerged, step.target);
            END;
        END IF;
    END LOOP;
    is_idle := NOT FOUND;
    COMMIT;

    IF failed IS NOT NULL THEN
        -- Schedulers store this text, so it holds no cause, which could name keys.
        RAISE EXCEPTION 'could not merge: %', pg_catalog.array_to_string(failed, ', ')
            USING ERRCODE = 'data_exception',
                  DETAIL = CASE WHEN skipped IS NULL THEN 'The others are committed.'
                                ELSE pg_catalog.format(
                                    'Skipped, because they read those: %s. The others are committed.',
                                    pg_catalog.array_to_string(skipped, ', ')) END,
                  HINT = 'The warnings before this error give each cause. They are in the server''s log too.';
    END IF;
    PERFORM scd2_engine.refuse_passed_over(coalesce(pattern, '%')) WHERE own_only IS NOT TRUE;
    IF is_idle THEN
        -- A schedule that succeeds and merges nothing loses the changes of every source that is overwritten.
        RAISE EXCEPTION 'no target that you may merge has a name like "%"', coalesce(pattern, '%')
            USING ERRCODE = 'undefined_object',
                  HINT = 'The pattern is matched against schema and name, as in ''sales.%''. '
                         'Call it as the owner of the targets.';
    END IF;
END $$;

COMMENT ON PROCEDURE scd2.merge_all IS
    'catches up every target whose name matches, upstream ones first, and commits each';
