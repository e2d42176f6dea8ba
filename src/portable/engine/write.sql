-- Carries out a planned run. One statement learns from the source, lets the guards judge, and takes the changes, so
-- that all of it sees the same rows. It puts a first load straight into the target, and stages other changes.
--
-- "learnt" is the job as scd2_engine.learn gave it. If that is NULL, nothing was written.
CREATE FUNCTION scd2_engine.write(job scd2_engine.job, OUT learnt scd2_engine.job,
                                  OUT inserted bigint, OUT updated bigint, OUT deleted bigint) LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    staged    text := 'pg_temp.scd2_changes';
    columns   text := scd2_engine.change_columns(job, ' ');
    statement text := scd2_engine.render(job, $sql$
        WITH scd2_learnt AS MATERIALIZED (SELECT scd2_engine.learn($1) AS job),
        scd2_taken AS (
            INSERT INTO {target} ({written|@name}, {roles|@name}) OVERRIDING SYSTEM VALUE -- if is_first
            SELECT {written|c.@}, {roles|@source} -- if is_first
            INSERT INTO {staged} SELECT c.* -- if not is_first
            FROM scd2_learnt l, scd2_engine.compute_changes(l.job, $2) c ({declared}) RETURNING 1)
        SELECT job, (SELECT count(*) FROM scd2_taken) AS changes FROM scd2_learnt$sql$,
        jsonb_build_object('is_first', job.is_empty, 'staged', staged, 'declared', columns));
    taken     scd2_engine.taken;
    wide_if   text;
    kinds     jsonb;
    planned   bigint;
BEGIN
    SELECT 0, 0, 0 INTO inserted, updated, deleted;
    IF job.is_empty THEN
        EXECUTE statement INTO taken.job, taken.changes USING job, true;
        learnt := taken.job;
        inserted := taken.changes;
        RETURN;
    END IF;

    EXECUTE format('CREATE TEMP TABLE scd2_changes (%s)', columns);
    EXECUTE statement INTO taken.job, taken.changes USING job, false;
    -- A wide statement has a snapshot of its own, and so learns everything anew.
    wide_if := CASE WHEN taken.changes > 0 THEN scd2_engine.wide_if(taken.job) END;
    IF (CASE WHEN wide_if <> 'false' THEN scd2_engine.exists_row(staged, wide_if) END) THEN
        EXECUTE 'TRUNCATE ' || staged;
        EXECUTE statement INTO taken.job, taken.changes USING job, true;
    END IF;
    learnt := taken.job;
    IF taken.changes > 0 THEN
        EXECUTE format($sql$
            SELECT jsonb_object_agg(kind, true), sum(n) FROM (
                SELECT k, count(*) FROM %s, unnest(CASE kind WHEN 'renew' THEN '{delete,insert}' ELSE ARRAY[kind] END) k
                GROUP BY k) counts (kind, n)$sql$, staged) INTO kinds, planned;
        SELECT * INTO inserted, updated, deleted FROM scd2_engine.write_changes(learnt, kinds, planned);
    END IF;
    EXECUTE 'DROP TABLE ' || staged;
END $$;
