-- Like begin_run, for a call that reads rows under its statement's snapshot. That is older than the locks, and the
-- marks must be those of the rows that it shows.
CREATE FUNCTION scd2_engine.begin_preview(target regclass, OUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
BEGIN
    job := scd2_engine.open_target(target, false);
    job.state := (scd2_engine.read_target(target)).state;
    PERFORM scd2_engine.set_zone(job.options ->> 'time_zone');
    job := scd2_engine.note_emptiness(scd2_engine.match_source(job));
    PERFORM scd2_engine.require_visible() WHERE current_setting('transaction_isolation') LIKE 'read %';
END $$;
