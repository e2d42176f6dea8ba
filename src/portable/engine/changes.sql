-- The changes of a job that has learnt from the source: for a run to write, or for a preview to show.

-- The columns in which changes leave the statement that computes them, each joined to its type by "glue": a space
-- declares them, and :: casts them.
CREATE FUNCTION scd2_engine.change_columns(job scd2_engine.job, glue text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    casts text := '{columns|@::@type}, {old|@::@type}, kind::text, number::bigint, '
                  'at::{clock}, starts::{clock}, until::{clock}, gone::boolean, is_source::boolean';
BEGIN
    RETURN scd2_engine.render(job.slots, replace(casts, '::', glue), 'clock', (job.form).clock);
END $$;

-- The share of deleted keys is that of the run without its key_filter, and matters if the run deletes more than a few.
CREATE FUNCTION scd2_engine.guard_filtered_share(job scd2_engine.job, is_wide boolean) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    deletes boolean;
BEGIN
    -- A filter that picks only a few live keys cannot delete too many.
    IF job.on_current AND NOT scd2_engine.exists_row(
        format('(SELECT FROM %s source WHERE %s AND %s OFFSET %s) live', (job.form).target, (job.form).is_open,
               (job.plan).key_filter, scd2_engine.few_keys(job)), 'true') THEN
        RETURN;
    END IF;
    EXECUTE scd2_engine.statement(job, is_wide) || 'SELECT EXISTS (TABLE scd2_deleted) WHERE '
         || scd2_engine.passes_guards_sql(job) INTO deletes;
    IF deletes THEN
        job := scd2_engine.with_filter(job, NULL);
        job.plan.counts_only := true;
        job.guards.erasure := false;
        job.guards.tail := false;
        job.guards.unsourced := false;
        job.survey.newest := 'infinity';
        EXECUTE scd2_engine.statement(job, is_wide) || 'SELECT fails FROM scd2_too_many';
    END IF;
END $$;

-- The changes of a run, unless a guard refuses them. Call it in the statement in which learn gave the job.
-- With "widens", it reads outside the run's ranges wherever that may matter, and else only where it is sure to.
CREATE FUNCTION scd2_engine.compute_changes(job scd2_engine.job, widens boolean) RETURNS SETOF record
LANGUAGE plpgsql STABLE STRICT SET enable_nestloop = on SET enable_sort = on AS $$
DECLARE
    wide_if  text := scd2_engine.wide_if(job);
    may_need boolean := wide_if IS DISTINCT FROM 'false';
BEGIN
    IF (job.plan).ranges = '{}' THEN
        RETURN;
    END IF;
    IF (job.guards).share AND (job.plan).is_filtered THEN
        PERFORM scd2_engine.guard_filtered_share(job, may_need);
    END IF;
    RETURN QUERY EXECUTE scd2_engine.statement(job, wide_if IS NULL OR widens AND may_need) || format(
        'SELECT %s FROM scd2_changes WHERE %s',
        scd2_engine.change_columns(job, '::'), scd2_engine.passes_guards_sql(job));
END $$;

-- The values of all the target's columns after a change "c" of the row "t.stored".
CREATE FUNCTION scd2_engine.new_version_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT string_agg(format(
            'CASE WHEN %s THEN %s ELSE (CASE WHEN action <> ''insert'' THEN t.stored END).%I END',
            CASE WHEN s.alias IS NULL THEN 'false'
                 WHEN 'ending' = ANY (s.groups) THEN 'kind <> ''keep'''
                 ELSE 'kind IN (''insert'', ''replace'', ''renew'')' END,
            coalesce(scd2_engine.new_value_sql(s), 'NULL'), f.name), ', ' ORDER BY f.ordinality)
        FROM unnest((job.form).fields) WITH ORDINALITY f
        LEFT JOIN unnest(job.slots) s ON s.name = f.name AND s.groups && '{written,roles}');
END $$;

-- The WITH clause of a planned run that no guard stops. scd2_shown has each change with the row before and after it.
-- The caller must be STABLE too, so that it runs the clause under the snapshot for which it was made.
CREATE FUNCTION scd2_engine.preview(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    wide_if text;
    is_wide boolean;
BEGIN
    PERFORM scd2_engine.sync_columns(job, job.state -> 'columns');
    job.plan.force := true;
    job := scd2_engine.learn(job);
    job.is_empty := job.is_empty OR (job.plan).ranges = '{}';

    wide_if := scd2_engine.wide_if(job);
    is_wide := wide_if IS DISTINCT FROM 'false';
    IF wide_if <> 'false' AND NOT job.is_empty THEN
        is_wide := scd2_engine.exists_row(
            format('(%s TABLE scd2_changes) c', scd2_engine.statement(job, false)), wide_if);
    END IF;

    RETURN scd2_engine.statement(job, is_wide) || scd2_engine.render(job.slots, $sql$,
        scd2_shown AS (
            SELECT c.*, action,
                   CASE WHEN action <> 'insert' THEN t.stored END AS stored,
                   CASE WHEN action <> 'delete' THEN ROW({version})::{target} END AS version
            FROM scd2_changes c
            CROSS JOIN unnest(CASE WHEN kind = 'renew' THEN ARRAY['delete', 'insert']
                                   WHEN kind IN ('insert', 'delete') THEN ARRAY[kind]
                                   ELSE ARRAY['update'] END) action
            LEFT JOIN LATERAL (SELECT ROW(t.*)::{target} AS stored FROM {target} t
                               WHERE t.ctid = c.place AND t.tableoid = c.place_table OFFSET 0) t ON true
            OFFSET 0
        )
        $sql$,
        'version', scd2_engine.new_version_sql(job), 'target', (job.form).target);
END $$;
