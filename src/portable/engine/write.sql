-- Computes a surveyed run's changes, lets the guards refuse them, and makes them.
CREATE FUNCTION scd2_engine.write(job scd2_engine.job, OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
LANGUAGE plpgsql SET enable_nestloop = on SET enable_sort = on AS $$
DECLARE
    wide_if  text := scd2_engine.wide_if(job);
    is_wide  boolean := wide_if IS NULL;
    staged   text := 'pg_temp.scd2_changes';
    passes   text;
    kinds    jsonb;
    planned  bigint;
    whole    scd2_engine.job;
    deletes  boolean;
BEGIN
    SELECT 0, 0, 0 INTO inserted, updated, deleted;
    IF job.ranges = '{}' THEN
        RETURN;
    END IF;
    job := scd2_engine.plan_guards(job);
    passes := scd2_engine.render(job, $sql$ WHERE true
        AND NOT EXISTS (SELECT FROM scd2_lost WHERE fails) -- if guards_loss
        AND NOT EXISTS (SELECT FROM scd2_too_many WHERE fails) -- if guards_share and not is_filtered$sql$);
    IF (job.vars -> 'guards_share')::boolean AND (job.vars -> 'is_filtered')::boolean THEN
        EXECUTE scd2_engine.statement(job, wide_if IS DISTINCT FROM 'false') || 'SELECT EXISTS (TABLE scd2_deleted)' || passes INTO deletes;
        IF deletes THEN
            whole := scd2_engine.with_filter(job, NULL);
            whole.vars := whole.vars || '{"counts_only": true, "guards_erasure": false, "guards_tail": false}';
            whole.newest := 'infinity';
            EXECUTE scd2_engine.statement(whole, wide_if IS DISTINCT FROM 'false') || 'SELECT fails FROM scd2_too_many';
        END IF;
    END IF;

    IF job.is_empty THEN
        EXECUTE scd2_engine.statement(job, wide_if IS DISTINCT FROM 'false') || scd2_engine.render(job,
            'INSERT INTO {target} ({written|@name}, {roles|@name}) OVERRIDING SYSTEM VALUE SELECT {written|c.@}, {roles|@source} FROM scd2_changes c') || passes;
        GET DIAGNOSTICS inserted = ROW_COUNT;
        RETURN;
    END IF;
    LOOP
        EXECUTE 'CREATE TEMP TABLE scd2_changes AS ' || scd2_engine.statement(job, is_wide) || 'SELECT * FROM scd2_changes' || passes;
        EXIT WHEN is_wide OR wide_if = 'false';
        EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE %s)', staged, wide_if) INTO is_wide;
        EXIT WHEN NOT is_wide;
        EXECUTE 'DROP TABLE ' || staged;
    END LOOP;
    EXECUTE 'SELECT jsonb_object_agg(kind, true), sum(n) FROM (SELECT k, count(*) FROM ' || staged || ',
             unnest(CASE kind WHEN ''renew'' THEN ''{delete,insert}'' ELSE ARRAY[kind] END) k GROUP BY k) counts (kind, n)' INTO kinds, planned;
    IF planned > 0 THEN
        SELECT * INTO inserted, updated, deleted FROM scd2_engine.write_changes(job, kinds, planned);
    END IF;
    EXECUTE 'DROP TABLE ' || staged;
END $$;
