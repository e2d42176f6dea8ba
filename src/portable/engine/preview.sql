-- The WITH clause of a planned run that no guard stops. scd2_shown has each change with the row before and after it.
-- The caller must be STABLE too, so that it runs the clause under the snapshot for which it was made.
CREATE FUNCTION scd2_engine.preview(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_wide boolean := true;
BEGIN
    PERFORM scd2_engine.sync_columns(job, job.state -> 'columns');
    job.force := true;
    job := scd2_engine.learn(job);
    IF job.ranges = '{}' THEN
        job.is_empty := true;
    END IF;
    IF scd2_engine.wide_if(job) = 'false' OR NOT job.is_empty AND scd2_engine.wide_if(job) IS NOT NULL THEN
        is_wide := scd2_engine.wide_if(job) <> 'false' AND scd2_engine.exists_row(
            '(' || scd2_engine.statement(job, false) || 'TABLE scd2_changes) c', scd2_engine.wide_if(job));
    END IF;
    RETURN scd2_engine.statement(job, is_wide) || scd2_engine.render(job, $sql$, scd2_shown AS (
        SELECT c.*, action, CASE WHEN action <> 'insert' THEN t.stored END AS stored, CASE WHEN action <> 'delete' THEN ROW({version})::{target} END AS version
        FROM scd2_changes c
        CROSS JOIN unnest(CASE WHEN kind = 'renew' THEN '{both}' WHEN kind IN ('insert', 'delete') THEN ARRAY[kind] ELSE ARRAY['update'] END) action
        LEFT JOIN LATERAL (SELECT ROW(t.*)::{target} AS stored FROM {target} t WHERE t.ctid = c.place AND t.tableoid = c.place_table OFFSET 0) t ON true
        OFFSET 0)
        $sql$, jsonb_build_object('both', '{delete,insert}', 'version', (
        SELECT string_agg(format('CASE WHEN %s THEN %s ELSE (CASE WHEN action <> ''insert'' THEN t.stored END).%I END',
                                 CASE WHEN s.alias IS NULL THEN 'false' WHEN 'ending' = ANY (s.groups) THEN 'kind <> ''keep''' ELSE 'kind IN (''insert'', ''replace'', ''renew'')' END,
                                 CASE WHEN 'roles' = ANY (s.groups) THEN s.source ELSE coalesce('c.' || s.alias, 'NULL') END, f.name), ', ' ORDER BY f.ordinality)
        FROM unnest(job.fields) WITH ORDINALITY f LEFT JOIN unnest(job.slots) s ON s.name = f.name AND s.groups && '{written,roles}')));
END $$;
