-- Makes the changes that are staged. The settings give a loop that fetches each row by its place, and so keeps their order.
CREATE FUNCTION scd2_engine.write_changes(job scd2_engine.job, kinds jsonb, planned bigint, OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
LANGUAGE plpgsql SET enable_nestloop = on SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off SET enable_seqscan = off AS $$
DECLARE
    may_skip boolean := EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (SELECT scd2_engine.family_of(job.target)) AND tgtype & 3 = 3);
    is_stale boolean := false;
BEGIN
    -- A statement passes over a row that another session has changed. Where a trigger may skip one too, the counts cannot tell.
    IF may_skip THEN
        EXECUTE format('SELECT count(*) < (SELECT count(place) FROM pg_temp.scd2_changes) FROM (SELECT FROM pg_temp.scd2_changes c
                        JOIN %s t ON t.ctid = c.place AND t.tableoid = c.place_table FOR NO KEY UPDATE OF t) locked', job.target) INTO is_stale;
    END IF;
    IF NOT is_stale THEN
        EXECUTE scd2_engine.render(job, scd2_engine.stage_write(), kinds) INTO inserted, updated, deleted;
    END IF;
    IF is_stale OR NOT may_skip AND inserted + updated + deleted < planned THEN
        PERFORM scd2_engine.fail('serialization_failure', format('a row of target "%s" was changed during the run', job.name), 'Nothing was written. Run it again.');
    END IF;
END $$;
