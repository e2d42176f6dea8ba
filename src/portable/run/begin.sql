-- Opens target and source, for a run or for a preview.

-- After TRUNCATE or a rewrite, an older snapshot sees no rows, and a prune would take that for the truth. This looks at
-- all that the transaction has locked.
CREATE FUNCTION scd2_engine.require_visible() RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    name text[];
BEGIN
    SELECT parse_ident(l.relation::regclass::text) INTO name
    FROM pg_locks l
    WHERE l.pid = pg_backend_pid() AND l.relation >= 16384
      AND (pg_identify_object('pg_class'::regclass, l.relation, 0)).type IN ('table', 'materialized view')
      AND pg_relation_filenode(l.relation) IS NOT NULL
      AND NOT EXISTS (SELECT FROM pg_class c
                      WHERE c.oid = l.relation AND c.relfilenode = pg_relation_filenode(l.relation))
      -- A statement's own snapshot does not show a table that the statement creates, as CREATE TABLE AS does.
      AND NOT (current_setting('transaction_isolation') LIKE 'read %' AND l.relation IN (
          SELECT own.relation FROM pg_locks own
          WHERE own.pid = pg_backend_pid() AND own.mode = 'AccessExclusiveLock' AND own.relation IS NOT NULL))
    LIMIT 1;
    IF FOUND THEN
        PERFORM scd2_engine.fail('serialization_failure',
            format('"%s" was truncated, rewritten or replaced after the snapshot was taken', name[cardinality(name)]),
            'Run the transaction again.', 'It might look empty.');
    END IF;
END $$;

-- A row of a distributed table cannot be found again by its ctid.
CREATE FUNCTION scd2_engine.refuse_citus(target regclass) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        PERFORM scd2_engine.needs_extension('a target on Citus')
        WHERE scd2_engine.exists_row('pg_catalog.pg_dist_partition', 'logicalrelid::oid = ' || target::oid);
    END IF;
END $$;

-- The definition was valid once, so a column that it cannot find has left the source.
CREATE FUNCTION scd2_engine.reopen_source(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    job := scd2_engine.open_source(job, is_stored => true);
EXCEPTION WHEN undefined_column THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    PERFORM scd2_engine.fail('undefined_column', SQLERRM,
        'If the column was renamed, call scd2.rename_column. Otherwise put it back, or change the definition.',
        nullif(detail, ''));
END $$;

-- Opens the source of an open target, and matches their columns.
CREATE FUNCTION scd2_engine.match_source(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    job := scd2_engine.reopen_source(job);
    PERFORM scd2_engine.refuse_citus(job.target);
    job.clock := clock_timestamp() AT TIME ZONE 'UTC';
    job := scd2_engine.map_columns(job);
    PERFORM scd2_engine.require_visible() WHERE current_setting('transaction_isolation') NOT LIKE 'read %';
    job.begin_at := greatest(job.expired_before, scd2_engine.first_bucket(job));
END $$;

-- Looks whether the target is empty. One that has been emptied starts afresh.
CREATE FUNCTION scd2_engine.note_emptiness(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
BEGIN
    job.is_empty := scd2_engine.is_empty(job);
    job.was_emptied := job.is_empty AND job.state ->> 'has_rows' = '1';
    IF job.was_emptied THEN
        job.state := job.state - '{marks,covered,ahead,caught_up,as_of,horizon,dumps,first_dumps,slices}'::text[]
                     || '{"has_rows": 0}';
    END IF;
    job.merged_until := scd2_engine.instant_of(job.state -> 'horizon');
END $$;

-- Opens target and source. Each step takes a new snapshot, and so sees the work of those that it has waited for.
CREATE FUNCTION scd2_engine.begin_run(target regclass, writes boolean, OUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    job := scd2_engine.open_target(target, writes);
    IF writes AND job.strategy = 'capture' THEN
        IF scd2_engine.mend_capture(target) THEN
            job := scd2_engine.open_target(target, writes);
        END IF;
    END IF;
    job := scd2_engine.match_source(job);
    job := scd2_engine.note_emptiness(job);
END $$;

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
