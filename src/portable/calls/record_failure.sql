CREATE FUNCTION scd2_engine.record_failure(target regclass) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.require_owner(target), scd2_engine.read_target(target);
    INSERT INTO scd2.runs (target, status, rows_read, inserted, updated, deleted, started_at, duration) VALUES (target, 'failed', 0, 0, 0, 0, clock_timestamp(), '0');
    DELETE FROM scd2.runs r WHERE r.target = record_failure.target AND r.run_id IN (
        SELECT o.run_id FROM scd2.runs o WHERE o.target = record_failure.target AND o.status = 'failed' AND o.duration = '0' ORDER BY o.run_id DESC OFFSET 1000);
END $$;

COMMENT ON FUNCTION scd2_engine.record_failure IS 'internal: notes in scd2.runs that a merge failed';
