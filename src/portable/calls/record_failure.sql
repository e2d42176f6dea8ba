CREATE FUNCTION scd2_engine.record_failure(target regclass) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.require_owner(target), scd2_engine.read_target(target);
    PERFORM scd2_engine.record_run(
                (NULL, target, NULL, 'failed', 0, 0, 0, 0, clock_timestamp(), '0', NULL, NULL, NULL)::scd2.runs),
            scd2_engine.trim_runs(target, only_failures => true);
END $$;

COMMENT ON FUNCTION scd2_engine.record_failure IS 'internal: notes in scd2.runs that a merge failed';
