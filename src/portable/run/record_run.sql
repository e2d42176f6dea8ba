-- Adds a run to scd2.runs, and gives it its number. Now and then it drops all but the target's last thousand.
CREATE FUNCTION scd2_engine.record_run(INOUT run scd2.runs) LANGUAGE plpgsql AS $$
DECLARE
    entry record;
BEGIN
    SELECT e.id, e.turn INTO entry FROM scd2_engine.own_entries e WHERE e.target = run.target;
    run.run_id := nextval('scd2.runs_run_id_seq');
    INSERT INTO scd2_engine.run_log
    VALUES (entry.id, run.run_id, run.range, run.status, run.rows_read, run.inserted, run.updated, run.deleted,
            run.started_at, run.duration);
    IF entry.turn % 100 = 0 AND run.status <> 'failed' THEN
        PERFORM scd2_engine.trim_runs(run.target, only_failures => false);
    END IF;
END $$;
