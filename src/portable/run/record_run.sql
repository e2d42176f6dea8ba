-- Adds a run to scd2.runs, and gives it its number. Now and then it drops all but the target's last thousand.
CREATE FUNCTION scd2_engine.record_run(INOUT run scd2.runs) LANGUAGE plpgsql AS $$
BEGIN
    run.run_id := nextval('scd2.runs_run_id_seq');
    INSERT INTO scd2.runs SELECT run.*;
    DELETE FROM scd2.runs r
    WHERE r.target = run.target AND (SELECT t.turn % 100 = 0 FROM scd2.targets t WHERE t.target = run.target)
      AND r.run_id <= (SELECT o.run_id FROM scd2.runs o WHERE o.target = run.target
                       ORDER BY o.run_id DESC OFFSET 1000 LIMIT 1);
END $$;
