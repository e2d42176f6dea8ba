-- A job for a target's owner, under the definition's settings. One that writes waits for its turn: an
-- update does what a lock cannot, and above READ COMMITTED fails the waiter whose snapshot misses the other's work.
CREATE FUNCTION scd2_engine.open_target(target regclass, writes boolean, OUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.require_writable('a change to a history') WHERE writes;
    PERFORM scd2_engine.require_owner(target);
    IF writes THEN
        UPDATE scd2_engine.own_entries t SET turn = turn + 1 WHERE t.target = open_target.target;
    END IF;
    job := scd2_engine.read_target(target);
    job.writes := writes;
    PERFORM scd2_engine.lock_target(target, writes), scd2_engine.enter_settings(job.options);
    PERFORM scd2_engine.tag_table(e.target, e.id) FROM scd2_engine.own_entries e
    WHERE writes AND e.target = open_target.target AND NOT e.is_tagged;
END $$;
