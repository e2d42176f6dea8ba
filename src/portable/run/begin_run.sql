-- Opens target and source. Each step takes a new snapshot, and so sees the work of those that it has waited for.
CREATE FUNCTION scd2_engine.begin_run(target regclass, writes boolean, OUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    job := scd2_engine.open_target(target, writes);
    job := scd2_engine.match_source(job);
    job := scd2_engine.note_emptiness(job);
END $$;
