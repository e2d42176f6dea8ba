-- The WITH clause that computes a run's changes, stage by stage; the last is scd2_changes. It writes nothing.
-- A wide one also reads the source outside the run's ranges, as far as the result may depend on it.
CREATE FUNCTION scd2_engine.statement(job scd2_engine.job, is_wide boolean) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_current boolean := (job.vars -> 'current')::boolean;
    is_periods boolean := job.strategy = 'periods';
    tracks     boolean := (job.vars -> 'tracks')::boolean;
    can_delete boolean := (job.vars -> 'can_delete')::boolean;
    lists      boolean := job.overwritten || job.updated <> '{}';
    inherits   boolean := job.partial <> '{}';
    suspects   boolean := is_periods AND NOT (job.is_empty OR job.roles ? 'version_number');
    all_keys   boolean := job.prune AND NOT suspects OR job.vars ? 'restates' OR job.strategy = 'dumps' AND (job.vars -> 'deletes_missing')::boolean;
    observes   boolean := is_current AND NOT (job.is_empty OR all_keys);
    is_sifted  boolean := NOT all_keys AND (is_wide OR observes OR suspects);
    reads_on   boolean := is_wide AND scd2_engine.holes(job) <> '{}';
    has_stored boolean := NOT job.is_empty OR reads_on;
    is_fresh   boolean := job.is_empty AND NOT is_wide;
    is_stacked boolean := job.vars ->> 'instants' IS NOT NULL AND NOT is_wide;
    -- A source that ignores snapshots may have gained rows since the survey, beyond the horizon that is saved.
    read       tsmultirange := job.ranges * scd2_engine.span('-infinity', greatest(job.newest + interval '1 us', job.horizon));
    as_of      timestamp := greatest(scd2_engine.round_to(job, 'valid_from', scd2_engine.to_clock(job.as_of, job.time_type)), job.expired);
    stage      record;
    input      text;
    sql        text[] := '{}'::text[];
BEGIN
    IF is_wide THEN
        read := read + scd2_engine.span(CASE WHEN lists OR inherits AND job.prune THEN scd2_engine.recalled_from(job) ELSE lower(job.ranges) END,
                                        greatest(job.horizon, CASE WHEN job.prune THEN lower(job.ranges) END));
    END IF;
    job.vars := job.vars || jsonb_build_object(
        'read', scd2_engine.time_sql(job, read), 'merged', scd2_engine.ranges_sql('at', job.time_type, job.ranges),
        'source_merged', CASE WHEN is_wide THEN scd2_engine.ranges_sql('at', job.time_type, job.ranges) ELSE 'true' END,
        'bucket', scd2_engine.bucket_sql(job), 'source_bucket', CASE WHEN is_current THEN '0' ELSE scd2_engine.bucket_sql(job) END,
        'sequence', CASE WHEN has_stored AND job.grain <> 'none' THEN 'bucket, at' WHEN has_stored OR job.strategy = 'dumps' THEN 'bucket' ELSE 'at' END,
        'fills', inherits AND job.is_empty, 'revises', lists AND is_fresh, 'source_events', CASE WHEN is_current THEN 'scd2_timed' ELSE 'scd2_winners' END,
        'as_of', scd2_engine.instant_sql(as_of, job.time_type), 'expired', scd2_engine.instant_sql(job.expired, job.time_type),
        'time', coalesce(job.vars ->> 'time', scd2_engine.instant_sql(as_of, job.time_type)),
        'tie_time', CASE WHEN job.options ? 'updated_at' THEN format('at::%s::text', job.time_type) ELSE 'NULL' END,
        'seen_as_of', scd2_engine.instant_sql(scd2_engine.to_clock(job.as_of, (job.updated_at).type), (job.updated_at).type),
        'by_timestamp', job.strategy = 'timestamp', 'all_keys', all_keys, 'observes', observes,
        'sieve', CASE WHEN suspects THEN 'scd2_suspects' ELSE 'scd2_keys' END,
        'keyed', CASE WHEN suspects AND job.prune THEN 'scd2_suspects' WHEN is_wide OR inherits THEN 'scd2_source_rows WHERE merged' ELSE 'scd2_winners' END,
        'observing_join', CASE WHEN (job.vars -> 'deletes_missing')::boolean THEN 'FULL' ELSE 'LEFT' END,
        'has_expired', isfinite(job.expired), 'is_empty', job.is_empty, 'has_stored', has_stored, 'prunes', job.prune, 'prunes_buckets', job.prune OR job.vars ? 'revokes', 'prunes_later', (is_current OR is_periods) AND NOT job.prune,
        'holds_apart', tracks AND has_stored AND scd2_engine.is_referenced(job.target),
        'hides_when_gone', can_delete OR inherits, 'hides_when_alive', tracks OR inherits,
        'refuses_ties', job.options ->> 'on_tie' = 'error' AND NOT (job.vars -> 'counts_only')::boolean,
        'markers', job.roles ? 'is_deleted', 'rewrites_stored', lists OR job.roles ? 'is_deleted',
        'counts_rows', lists OR job.roles ? 'version_number' OR job.options ? 'first_valid_from',
        'many_dumps', regexp_count(job.vars ->> 'instants', ',') >= 62,
        'deliveries', CASE job.strategy WHEN 'dumps' THEN scd2_engine.deliveries_sql(job, read) END);
    job := scd2_engine.plan_stored(job, CASE WHEN observes THEN as_of WHEN is_current THEN '-infinity' ELSE lower(job.ranges) END,
        lists AND job.overwritten <> '{}' OR is_periods OR inherits AND is_wide OR job.roles ? 'version_number' OR job.options ? 'first_valid_from', is_wide);
    -- The planner cannot estimate a join on which NULL equals NULL, and its nested loop would be quadratic.
    PERFORM set_config('enable_nestloop', 'off', true)
    WHERE is_sifted OR is_periods OR job.scope <> '{}' OR NOT (all_keys OR job.is_empty) AND job.vars ->> 'probes' = '';
    -- Nor does it know how few distinct rows dumps have.
    PERFORM set_config('enable_sort', 'off', true) WHERE is_stacked;

    -- A stage with an output continues the flow of events. The others stand beside it.
    FOR stage IN SELECT * FROM (VALUES
        (scd2_engine.stage_source(), 'source_rows', true),
        (scd2_engine.stage_scopes(), NULL, is_current AND job.scope <> '{}'),
        (scd2_engine.stage_suspects(), NULL, suspects),
        (scd2_engine.stage_keys(), NULL, NOT all_keys AND (has_stored OR is_wide OR is_current OR job.strategy = 'dumps' AND NOT is_stacked)),
        (scd2_engine.stage_stored(), NULL, has_stored OR is_current OR job.strategy = 'dumps' AND NOT is_stacked),
        (scd2_engine.stage_touched(), 'touched', is_sifted),
        (scd2_engine.stage_periods(), 'periods_cut', is_periods),
        (scd2_engine.stage_recalled(), 'recalled', is_wide AND (lists OR inherits) AND lower(read) < job.expired),
        (scd2_engine.stage_filled(), 'filled', inherits AND NOT job.is_empty),
        (scd2_engine.stage_stretches(), 'dumped', is_stacked),
        (scd2_engine.stage_winners(), 'winners', NOT is_stacked),
        (scd2_engine.stage_dumps(), NULL, job.strategy = 'dumps'),
        (scd2_engine.stage_dumped(), 'dumped', job.strategy = 'dumps' AND NOT is_stacked),
        (scd2_engine.stage_timed(), 'timed', is_current),
        (scd2_engine.stage_applied(), 'applied', reads_on),
        (CASE WHEN has_stored THEN scd2_engine.stage_contest() ELSE scd2_engine.stage_uncontested() END, 'contest', true),
        (scd2_engine.stage_folded(), 'folded', tracks OR can_delete OR job.roles ? 'is_deleted'),
        (scd2_engine.stage_versions(), 'versions', true),
        (scd2_engine.stage_revised(), 'revised', lists AND NOT is_fresh),
        (scd2_engine.stage_lost(), NULL, (job.vars -> 'guards_loss')::boolean),
        (CASE job.strategy WHEN 'dumps' THEN scd2_engine.stage_deleted_by_dumps() ELSE scd2_engine.stage_deleted() END, NULL, (job.vars -> 'guards_share')::boolean),
        (scd2_engine.stage_too_many(), NULL, (job.vars -> 'guards_share')::boolean),
        (scd2_engine.stage_compared(), 'compared', NOT job.is_empty),
        (scd2_engine.stage_paired(), 'paired', NOT job.is_empty AND (job.strategy <> 'log' OR tracks OR can_delete OR job.prune)),
        (CASE WHEN job.is_empty THEN scd2_engine.stage_inserts() ELSE scd2_engine.stage_changes() END, 'changes', true)
    ) stages (template, output, is_needed) WHERE is_needed LOOP
        sql := sql || btrim(scd2_engine.render(job, stage.template, jsonb_build_object('input', input)), E'\n');
        input := coalesce('scd2_' || stage.output, input);
    END LOOP;
    -- RECURSIVE also lets a stage name a later one.
    RETURN E'WITH RECURSIVE\n' || array_to_string(sql, E',\n') || E'\n';
END $$;
