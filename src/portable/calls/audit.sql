CREATE FUNCTION scd2.audit(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false,
    checks text[] DEFAULT NULL
) RETURNS scd2.runs
LANGUAGE plpgsql AS $$
DECLARE
    job      scd2_engine.job := scd2_engine.begin_audit(target, range_start, range_end, prune, key_filter, as_of,
                                                        full_refresh, force);
    run_id   bigint := scd2_engine.next_run_id(target);
    run      scd2.runs;
    findings text;
    detail   text;
BEGIN
    BEGIN
        -- The evidence is replayed at the same as_of.
        run := (scd2_engine.run(target, range_start, range_end, prune, key_filter,
                                to_json((job.plan).as_of) #>> '{}' || '+00', full_refresh, force, NULL, run_id)).result;
        findings := scd2_engine.examine(target, checks);
        IF findings IS NULL THEN
            RETURN run;
        END IF;
        RAISE transaction_rollback;
    EXCEPTION WHEN OTHERS THEN
        IF findings IS NULL AND (run.run_id IS NOT NULL OR NOT scd2_engine.is_refusal(SQLSTATE)) THEN
            RAISE;
        END IF;
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        findings := coalesce(findings, concat('The merge was refused: ', SQLERRM, '.', ' ' || nullif(detail, '')));
    END;
    RETURN scd2_engine.keep_evidence(job, run_id, findings);
END $$;

COMMENT ON FUNCTION scd2.audit
IS 'merges and checks the result; on a failure, takes the merge back and keeps the evidence';
