-- The start and the end of a run, as far as the journal and scd2.runs go.
--
-- A merge calls begin_entries and end_entries; journal/journal.c says when it can do with less. Anything else that
-- writes a target calls open_run, then writes by plain SQL, which the triggers note, and then calls close_run.
--
-- What a merge calls reads the catalog by index. Under SERIALIZABLE, a scan of it would set runs on different targets
-- at odds.

-- Adds the head of a run that is at work. No other transaction ever sees it so, and only the owner can add one, so no
-- edit can pass itself off as a run.
CREATE FUNCTION scd2_engine.add_head(journal regclass, run_id bigint, facts jsonb, state jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format($sql$INSERT INTO %s (scd2_run, scd2_position, scd2_action, scd2_facts, scd2_state)
                        VALUES ($1, 0, 'run', $2, $3)$sql$, journal) USING run_id, facts, state;
END $$;

-- Begins a run in a journal that fits its target. "state" is what an undo would restore, and NULL if there can be
-- none. A first load ("is_load") writes no entries, nor does a run that takes values out of the journal.
CREATE FUNCTION scd2_engine.begin_in_journal(
    target regclass, journal regclass, run_id bigint, kind text, state jsonb, is_load boolean
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    entry record;
BEGIN
    SELECT t.options, is_load AND t.state ->> 'has_rows' = '1' AS was_emptied INTO entry
    FROM scd2.targets t WHERE t.target = begin_in_journal.target;
    IF entry.was_emptied THEN
        PERFORM scd2_engine.forbid_undo(journal), scd2_engine.trim_journal(journal, entry.options);
    END IF;
    PERFORM scd2_engine.add_head(journal, run_id, jsonb_strip_nulls(jsonb_build_object(
        'kind', kind, 'quiet', nullif(is_load OR kind IN ('erase', 'expire'), false),
        'loaded', CASE WHEN is_load THEN 0 END)), CASE WHEN entry.options ->> 'keep_undo' <> '0' THEN state END);
END $$;

-- Fits the target's journal first, and returns that or NULL.
CREATE FUNCTION scd2_engine.begin_entries(target regclass, run_id bigint, kind text, state jsonb, is_load boolean)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    journal regclass := scd2_engine.open_journal(
        target, (SELECT t.options FROM scd2.targets t WHERE t.target = begin_entries.target));
BEGIN
    PERFORM scd2_engine.begin_in_journal(target, journal, run_id, kind, state, is_load) WHERE journal IS NOT NULL;
    RETURN journal;
END $$;

-- Ends a run's head, and trims. "written" counts the rows; a run that has none, or is quiet, leaves no head.
CREATE FUNCTION scd2_engine.end_head(target regclass, journal regclass, run_id bigint, written bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := (SELECT t.options FROM scd2.targets t WHERE t.target = end_head.target);
BEGIN
    -- Runs must keep their order if the clock steps back.
    EXECUTE format($sql$
        WITH idle AS (
            DELETE FROM %1$s
            WHERE scd2_action = 'run' AND scd2_run = $1 AND scd2_position = 0
              AND NOT (scd2_facts ? 'loaded' AND $2 > 0)
            RETURNING 1)
        UPDATE %1$s
        SET scd2_written_at = greatest(clock_timestamp(), (SELECT scd2_written_at FROM %1$s
                                                           WHERE scd2_action = 'run' AND scd2_run < $1
                                                           ORDER BY scd2_run DESC LIMIT 1)),
            scd2_facts = jsonb_set(scd2_facts, '{loaded}', to_jsonb($2), false)
        WHERE scd2_action = 'run' AND scd2_run = $1 AND NOT EXISTS (TABLE idle)$sql$, journal) USING run_id, written;
    PERFORM scd2_engine.trim_journal(journal, options);
END $$;

-- Ends what begin_entries began.
CREATE FUNCTION scd2_engine.end_entries(target regclass, run_id bigint, written bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    journal regclass := scd2_engine.journal_of(target);
BEGIN
    IF journal IS NOT NULL THEN
        PERFORM scd2_engine.end_head(target, journal, run_id, written);
        PERFORM scd2_engine.note_written_parts(target, journal) WHERE written > 0;
    END IF;
END $$;

-- Takes a target's turn, brings its journal up to date, and returns that or NULL.
CREATE FUNCTION scd2_engine.reopen_journal(target regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := (scd2_engine.take_turn(target)).options;
BEGIN
    IF NOT scd2_engine.keeps_journal(options) THEN
        RETURN NULL;
    END IF;
    RETURN scd2_engine.as_owner(target, format('SELECT scd2_engine.open_journal(%L, %L)::pg_catalog.oid',
                                               target::oid, options))::oid;
END $$;

-- Refuses a call that needs a target's rows on this server.
CREATE FUNCTION scd2_engine.refuse_distributed(target regclass, what text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_distributed boolean;
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE logicalrelid = $1)', to_regclass('pg_dist_partition'))
            INTO is_distributed USING target;
    END IF;
    IF is_distributed THEN
        PERFORM scd2_engine.fail('feature_not_supported',
            format('%s is not supported on distributed target "%s"', what, scd2_engine.table_name(target)),
            'It needs a table on one server, which undistribute_table() makes.');
    END IF;
END $$;

-- Takes a target's turn, and begins a run of any kind but a merge.
CREATE FUNCTION scd2_engine.open_run(target regclass, kind text, OUT run scd2.runs)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := (scd2_engine.take_turn(target)).options;
BEGIN
    PERFORM scd2_engine.refuse_distributed(target, 'scd2.' || kind) WHERE kind NOT IN ('erase', 'expire');
    run.run_id := scd2_engine.next_run_id(target);
    run.target := target;
    run.kind := kind;
    run.started_at := clock_timestamp();
    IF scd2_engine.keeps_journal(options) THEN
        PERFORM scd2_engine.as_owner(target, format(
            'SELECT scd2_engine.begin_entries(%L, %L, %L, %L, false)', target::oid, run.run_id, kind,
            (SELECT t.state FROM scd2.targets t WHERE t.target = open_run.target AND kind = 'retract')));
    END IF;
END $$;

-- Ends what open_run began, and adds the run to scd2.runs.
CREATE FUNCTION scd2_engine.close_run(run scd2.runs, inserted bigint, updated bigint, deleted bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    run.inserted := inserted;
    run.updated := updated;
    run.deleted := deleted;
    IF scd2_engine.journal_of(run.target) IS NOT NULL THEN
        PERFORM scd2_engine.as_owner(run.target, format('SELECT scd2_engine.end_entries(%L, %L, %L)',
                                                        run.target::oid, run.run_id, inserted + updated + deleted));
    END IF;
    PERFORM scd2_engine.log_run(run);
END $$;
