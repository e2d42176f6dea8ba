-- The changes of a run, unless a guard refuses them. Call it in the statement in which scd2_engine.learn gave the job.
-- With "widens", it reads outside the run's ranges wherever that may matter, and else only where it is sure to.
CREATE FUNCTION scd2_engine.compute_changes(job scd2_engine.job, widens boolean) RETURNS SETOF record
LANGUAGE plpgsql STABLE STRICT SET enable_nestloop = on SET enable_sort = on AS $$
DECLARE
    wide_if  text := scd2_engine.wide_if(job);
    may_need boolean := wide_if IS DISTINCT FROM 'false';
    passes   text := scd2_engine.render(job, $sql$ WHERE true
        AND NOT EXISTS (SELECT FROM scd2_lost WHERE fails) -- if guards_loss
        AND NOT EXISTS (SELECT FROM scd2_too_many WHERE fails) -- if guards_share and not is_filtered$sql$);
    whole    scd2_engine.job;
    deletes  boolean;
BEGIN
    IF job.ranges = '{}' THEN
        RETURN;
    END IF;
    -- The share of deleted keys is that of the run without its key_filter.
    IF (job.vars -> 'guards_share')::boolean AND (job.vars -> 'is_filtered')::boolean THEN
        EXECUTE scd2_engine.statement(job, may_need) || 'SELECT EXISTS (TABLE scd2_deleted)' || passes INTO deletes;
        IF deletes THEN
            whole := scd2_engine.with_filter(job, NULL);
            whole.vars := whole.vars || '{"counts_only": true, "guards_erasure": false, "guards_tail": false}';
            whole.newest := 'infinity';
            EXECUTE scd2_engine.statement(whole, may_need) || 'SELECT fails FROM scd2_too_many';
        END IF;
    END IF;
    RETURN QUERY EXECUTE scd2_engine.statement(job, wide_if IS NULL OR widens AND may_need)
        || format('SELECT %s FROM scd2_changes', scd2_engine.change_columns(job, '::')) || passes;
END $$;
