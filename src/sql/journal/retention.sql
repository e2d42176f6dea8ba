-- How long entries and runs are kept.

-- Refuses a keep_past that is neither "forever" nor a sensible interval.
CREATE FUNCTION scd2_engine.vet_keep_past(value text) RETURNS void
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres AS $$
DECLARE
    is_valid boolean;
BEGIN
    BEGIN
        -- A bare number would count seconds.
        is_valid := CASE WHEN lower(btrim(value)) = 'forever' THEN true
                         ELSE value !~ '^[[:space:]0-9.+]*$' AND value::interval::text !~ '-|inf'
                              AND value::interval > '0' AND value::interval <= '1000 years' END;
    EXCEPTION WHEN data_exception THEN
        is_valid := false;
    END;
    IF NOT is_valid THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('keep_past "%s" is not valid', value),
                                 'Give a positive interval with its unit, such as ''90 days'', or ''forever''.');
    END IF;
END $$;

-- The instant from which keep_past keeps runs.
CREATE FUNCTION scd2_engine.kept_since(options jsonb) RETURNS timestamptz
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN CASE WHEN NOT options ? 'keep_past' THEN 'infinity'
                WHEN lower(btrim(options ->> 'keep_past')) = 'forever' THEN '-infinity'
                ELSE clock_timestamp() - (options ->> 'keep_past')::interval END;
END $$;

-- Keeps all runs so far from being undone.
CREATE FUNCTION scd2_engine.forbid_undo(journal regclass) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('UPDATE %s SET scd2_state = NULL WHERE scd2_state IS NOT NULL', journal);
END $$;

-- Drops the runs before the first that keep_undo or keep_past keeps. It reads only what goes, whatever the statistics.
CREATE FUNCTION scd2_engine.trim_journal(journal regclass, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
DECLARE
    last_run bigint;
    last_at  timestamptz;
BEGIN
    EXECUTE format($sql$
        UPDATE %1$s SET scd2_state = NULL
        WHERE scd2_state IS NOT NULL
          AND scd2_run <= (SELECT scd2_run FROM %1$s WHERE scd2_state IS NOT NULL
                           ORDER BY scd2_run DESC OFFSET $1 LIMIT 1)$sql$, journal)
    USING (options ->> 'keep_undo')::int;

    EXECUTE format($sql$
        SELECT scd2_run, scd2_written_at FROM %1$s
        WHERE scd2_action = 'run' AND scd2_run > 0 AND scd2_run < coalesce(
            (SELECT scd2_run FROM %1$s
             WHERE scd2_action = 'run' AND scd2_run > 0
               AND (scd2_state IS NOT NULL OR scd2_written_at IS NULL OR scd2_written_at >= $1)
             ORDER BY scd2_run LIMIT 1), 9223372036854775807)
        ORDER BY scd2_run DESC LIMIT 1$sql$, journal)
    INTO last_run, last_at USING scd2_engine.kept_since(options);
    IF last_run IS NULL THEN
        RETURN;
    END IF;
    EXECUTE format($sql$
        WITH entries AS (DELETE FROM %1$s WHERE scd2_action <> 'run' AND scd2_run <= $1),
             heads AS (DELETE FROM %1$s WHERE scd2_action = 'run' AND scd2_run BETWEEN 1 AND $1)
        UPDATE %1$s
        SET scd2_written_at = CASE WHEN scd2_written_at < $2 THEN $2 ELSE scd2_written_at END,
            scd2_facts = scd2_facts
                         || jsonb_build_object('after_run', greatest((scd2_facts ->> 'after_run')::bigint, $1))
        WHERE scd2_action = 'run' AND scd2_run = 0$sql$, journal) USING last_run, last_at;
END $$;

-- All that a merge owes its journal if it has written nothing: time has passed.
CREATE FUNCTION scd2_engine.age_journal(target regclass, journal regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    options jsonb := (SELECT t.options FROM scd2.targets t WHERE t.target = age_journal.target);
BEGIN
    IF isfinite(scd2_engine.kept_since(options)) THEN
        PERFORM scd2_engine.trim_journal(journal, options);
    END IF;
END $$;

-- The oldest run of a target that may still have entries, or NULL. From it on, scd2.runs keeps all runs that wrote.
CREATE FUNCTION scd2_engine.first_kept_run(target regclass) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := (SELECT t.options FROM scd2.targets t WHERE t.target = first_kept_run.target);
    since   timestamptz := scd2_engine.kept_since(options);
BEGIN
    RETURN least(
        (SELECT min(r.run_id) FROM scd2.runs r
         WHERE r.target = first_kept_run.target AND options ? 'keep_past' AND r.started_at + r.duration >= since),
        (SELECT min(undoable.run_id)
         FROM (SELECT r.run_id FROM scd2.runs r
               WHERE r.target = first_kept_run.target AND r.kind IN ('merge', 'retract') AND r.status = 'succeeded'
                 AND r.inserted + r.updated + r.deleted > 0
               ORDER BY r.run_id DESC LIMIT (options ->> 'keep_undo')::int) undoable));
END $$;
