-- Reads and writes a target's entry in the catalog.

-- Whether an entry was written for this table. That of a dropped one keeps its OID, which may come to be anybody's
-- table. That table has neither the same owner, nor the same name, nor the entry's tag.
CREATE FUNCTION scd2_engine.is_sealed(portable jsonb, target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT portable ->> 'owner' = pg_get_userbyid(c.relowner)
                   OR portable ->> 'name' = scd2_engine.qualified(c.oid)
            FROM pg_class c WHERE c.oid = target)
        OR EXISTS (SELECT FROM scd2_engine.own_entries e
                   JOIN scd2_engine.tags t ON (t.relid, t.tag) = (is_sealed.target::oid, e.id::text)
                   WHERE e.target = is_sealed.target AND e.options <> '{}');
END $$;

-- Makes others who would create a table of this name wait until the transaction ends, or waits for them.
-- The name stays taken in the index of pg_class. An advisory lock could be held by a role without any privilege.
CREATE FUNCTION scd2_engine.reserve_name(name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %1$s (); DROP TABLE %1$s', name);
EXCEPTION WHEN unique_violation OR duplicate_table THEN
    -- Taking a lock makes the session see the other's table.
    EXECUTE format('LOCK TABLE %s IN ACCESS SHARE MODE', name);
END $$;

-- Takes the turn of a table that may have no definition yet, and returns the one that it has.
CREATE FUNCTION scd2_engine.take_first_turn(relation regclass, OUT before scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    entry scd2_engine.own_entries;
BEGIN
    PERFORM scd2_engine.require_owner(relation);
    INSERT INTO scd2_engine.own_entries AS e (last_oid) VALUES (relation)
    ON CONFLICT (target) DO UPDATE SET turn = e.turn + 1 RETURNING * INTO entry;
    PERFORM scd2_engine.lock_target(relation, true);
    IF scd2_engine.is_sealed(entry.portable, relation) THEN
        before := scd2_engine.read_target(relation);
    ELSIF entry.options <> '{}' THEN
        -- The entry is another table's, and so are its runs.
        UPDATE scd2_engine.own_entries e SET options = '{}' WHERE e.target = relation;
        PERFORM scd2_engine.remove_emptied(relation);
        INSERT INTO scd2_engine.own_entries (last_oid) VALUES (relation) RETURNING * INTO entry;
    END IF;
    PERFORM scd2_engine.tag_table(relation, entry.id) WHERE NOT entry.is_tagged;
END $$;

-- Stores a job's options and state, in the form that the extension reads too.
CREATE FUNCTION scd2_engine.save(job scd2_engine.job) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    source      scd2_engine.source := job.source;
    newest_mark timestamp := (SELECT max(scd2_engine.instant_of(value -> 'at')) FROM jsonb_each(job.state -> 'marks'));
BEGIN
    UPDATE scd2_engine.own_entries t
    SET options = job.options,
        state = '{"marks": {}, "covered": [], "ahead": [], "has_rows": 0, "columns": []}' || job.state - 'links'
                || jsonb_strip_nulls(jsonb_build_object('links', t.state -> 'links')),
        covered = (SELECT coalesce(range_agg(scd2_engine.shown_range(r)), '{}')
                   FROM unnest(scd2_engine.ranges_of(job.state -> 'covered')) r),
        high_water = nullif(greatest(scd2_engine.instant_of(job.state -> 'as_of'), newest_mark), '-infinity')
                     AT TIME ZONE 'UTC',
        portable = t.portable || jsonb_strip_nulls(jsonb_build_object(
            'owner', current_user, 'name', scd2_engine.qualified(job.target), 'time_columns', source.time_columns,
            'journal', scd2_engine.find_journal(t.id, t.portable ->> 'journal', t.target)::oid,
            'tracked', CASE WHEN job.options ? 'check_cols' THEN source.tracked ELSE source.starred END))
    WHERE t.target = job.target;
END $$;

-- Adds a run to scd2.runs, with a number if it has none. Now and then it drops the target's oldest.
CREATE FUNCTION scd2_engine.record_run(INOUT run scd2.runs) LANGUAGE plpgsql AS $$
DECLARE
    entry record;
BEGIN
    SELECT e.id, e.turn INTO entry FROM scd2_engine.own_entries e WHERE e.target = run.target;
    run.run_id := coalesce(run.run_id, nextval('scd2.runs_run_id_seq'));
    run.kind := coalesce(run.kind, 'merge');
    run.run_by := session_user;
    run.note := nullif(current_setting('scd2.note', true), '');
    INSERT INTO scd2_engine.run_log
    VALUES (entry.id, run.run_id, run.range, run.status, run.rows_read, run.inserted, run.updated, run.deleted,
            run.started_at, run.duration, run.kind, run.run_by, run.note);
    IF entry.turn % 100 = 0 AND run.status <> 'failed' THEN
        PERFORM scd2_engine.trim_runs(run.target, only_failures => false);
    END IF;
END $$;
