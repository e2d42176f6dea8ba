-- Carries out a planned run. One statement learns from the source, lets the guards judge, and takes the changes, so
-- that all of it sees the same rows. It puts a first load straight into the target, and stages other changes in
-- pg_temp.scd2_changes. That table is not the WITH item scd2_changes, from which compute_changes returns its rows.

-- Runs that statement. compute_changes, in engine/changes.sql, builds and runs the query of the stages.
CREATE FUNCTION scd2_engine.take_changes(job scd2_engine.job, widens boolean, OUT taken scd2_engine.taken)
LANGUAGE plpgsql AS $$
DECLARE
    take text := 'INSERT INTO pg_temp.scd2_changes SELECT c.*';
BEGIN
    IF scd2_engine.is_first_load(job) THEN
        take := scd2_engine.insert_sql(job);
    END IF;
    EXECUTE scd2_engine.render(job.slots, $sql$
        WITH scd2_learnt AS MATERIALIZED (
            SELECT scd2_engine.learn($1, $2) AS job
        ),
        scd2_taken AS (
            {take} FROM scd2_learnt l, scd2_engine.compute_changes(l.job, $2) c ({declared}) RETURNING 1
        )
        SELECT job, (SELECT count(*) FROM scd2_taken) AS changes FROM scd2_learnt$sql$,
        'take', take, 'declared', scd2_engine.change_columns(job, ' '))
    INTO taken.job, taken.changes USING job, widens;
END $$;

-- "learnt" is the job as learn gave it. If that is NULL, nothing was written.
CREATE FUNCTION scd2_engine.write(
    job scd2_engine.job, OUT learnt scd2_engine.job, OUT inserted bigint, OUT updated bigint, OUT deleted bigint
) LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    staged  text := 'pg_temp.scd2_changes';
    taken   scd2_engine.taken;
    wide_if text;
    kinds   text[];
    planned bigint;
BEGIN
    SELECT 0, 0, 0 INTO inserted, updated, deleted;
    IF scd2_engine.is_first_load(job) THEN
        taken := scd2_engine.take_changes(job, widens => true);
        learnt := taken.job;
        inserted := taken.changes;
        PERFORM scd2_engine.lock_links(job.target), scd2_engine.follow_links(job.target, NULL) WHERE inserted > 0;
        RETURN;
    END IF;

    EXECUTE format('CREATE TEMP TABLE scd2_changes (%s)', scd2_engine.change_columns(job, ' '));
    taken := scd2_engine.take_changes(job, widens => job.is_empty);
    wide_if := CASE WHEN taken.changes > 0 AND NOT job.is_empty THEN scd2_engine.wide_if(taken.job) END;
    IF wide_if <> 'false' THEN
        -- A wide statement has a snapshot of its own, and so learns everything anew.
        IF scd2_engine.exists_row(staged, wide_if) THEN
            EXECUTE 'TRUNCATE ' || staged;
            taken := scd2_engine.take_changes(job, widens => true);
        END IF;
    END IF;
    learnt := taken.job;

    IF taken.changes > 0 THEN
        learnt := scd2_engine.check_surprises(learnt);
        EXECUTE format($sql$
            SELECT array_agg(step), sum(n)
            FROM (SELECT step, count(*) AS n
                  FROM %s, unnest(CASE kind WHEN 'renew' THEN '{delete,insert}' ELSE ARRAY[kind] END) step
                  GROUP BY step) counts$sql$, staged)
        INTO kinds, planned;
        SELECT * INTO inserted, updated, deleted FROM scd2_engine.write_changes(learnt, kinds, planned);
    END IF;
    EXECUTE 'DROP TABLE ' || staged;
END $$;
