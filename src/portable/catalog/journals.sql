-- What sql/journal/ needs of the catalog.

-- A number that no run has had.
CREATE FUNCTION scd2_engine.next_run_id(target regclass) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.require_owner(target);
    RETURN nextval('scd2.runs_run_id_seq');
END $$;

-- Adds a run that is no merge to scd2.runs.
CREATE FUNCTION scd2_engine.log_run(run scd2.runs) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    run.status := 'succeeded';
    run.rows_read := 0;
    run.duration := clock_timestamp() - run.started_at;
    PERFORM scd2_engine.record_run(run);
END $$;

-- Stores which table is a target's journal, and tags that; see find_journal.
CREATE FUNCTION scd2_engine.note_journal(target regclass, journal regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    entry bigint;
BEGIN
    UPDATE scd2_engine.own_entries e
    SET portable = jsonb_strip_nulls(e.portable || jsonb_build_object('journal', journal::oid))
    WHERE e.target = note_journal.target RETURNING e.id INTO entry;
    IF journal IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s ALTER scd2_run SET (n_distinct_inherited = %s)',
                       journal, scd2_engine.journal_tag(entry));
    END IF;
END $$;

-- Marks a run as undone, and stores the state from before it.
CREATE FUNCTION scd2_engine.note_undone(target regclass, run_id bigint, state jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    job scd2_engine.job := scd2_engine.open_target(target, true);
BEGIN
    job.state := state;
    PERFORM scd2_engine.save(job);
    UPDATE scd2_engine.own_entries e SET portable = e.portable || jsonb_build_object('undone', run_id)
    WHERE e.target = note_undone.target;
    PERFORM scd2_engine.mark_undone(target);
END $$;

-- No role may update a run, so this has the rights of the catalog's owner. Anyone may call it: it marks only the run
-- that the target's owner has named in the entry.
CREATE FUNCTION scd2_engine.mark_undone(relation regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE scd2_engine.run_log r SET status = 'undone' FROM scd2_engine.entries e
    WHERE e.target = relation AND (r.id, r.run_id) = (e.id, (e.portable ->> 'undone')::bigint) AND r.status <> 'undone';
END $$;

-- The journals whose target was dropped. It sees the whole catalog, and gives away only names.
CREATE FUNCTION scd2_engine.orphaned_journals() RETURNS SETOF regclass
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.find_journal(e.id, e.portable ->> 'journal', e.target) FROM scd2_engine.entries e
    WHERE e.portable ? 'journal' AND e.target IS NOT NULL AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = e.target)
$$;

-- Drops those of the current role. The extension has an event trigger for that.
CREATE FUNCTION scd2_engine.sweep_journals() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    journal regclass;
BEGIN
    FOR journal IN SELECT c.oid FROM scd2_engine.orphaned_journals() j JOIN pg_class c ON c.oid = j
                   WHERE pg_get_userbyid(c.relowner) = current_user
    LOOP
        BEGIN
            EXECUTE format('LOCK TABLE %s NOWAIT', journal);
            PERFORM scd2_engine.drop_journal(journal);
        -- Another session is at it, or something of a user's needs it.
        EXCEPTION WHEN lock_not_available OR undefined_table OR dependent_objects_still_exist THEN
            NULL;
        END;
    END LOOP;
END $$;
