-- Which guards can refuse the run. They judge the source without key_filter: one deleted key is not all keys.
CREATE FUNCTION scd2_engine.plan_guards(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_current boolean := (job.vars -> 'current')::boolean;
    is_periods boolean := job.strategy = 'periods';
    may_lose   boolean := NOT job.force AND NOT job.is_empty AND job.prune;
    no_rows    boolean := NOT job.force AND job.rows_read = 0 AND NOT scd2_engine.exists_row(job.vars ->> 'source', scd2_engine.time_sql(job, job.ranges));
    fraction   text := coalesce(job.options ->> 'max_delete_fraction', '1');
    limit_at   timestamp := 'infinity'::timestamp;
    reason     text := 'The source has no row for it, and may have been trimmed.';
BEGIN
    IF may_lose AND NOT job.full_refresh AND is_periods THEN
        limit_at := '-infinity';
    ELSIF may_lose AND NOT job.full_refresh AND no_rows THEN
        reason := 'The source has no row at all in the range.';
    ELSIF may_lose AND NOT job.full_refresh THEN
        -- A source that ignores snapshots may have no row by now.
        limit_at := (SELECT coalesce(max(scd2_engine.source_time(job, 'min', part)), 'infinity')
                     FROM unnest(job.parts) part);
        reason := format('A source has no row before %s, and may have been trimmed.', scd2_engine.instant_text(limit_at, job.time_type));
    END IF;
    no_rows := no_rows AND (is_current OR is_periods);
    job.vars := job.vars || jsonb_build_object('counts_only', false,
        'guards_loss', may_lose AND job.ranges <> '{}' AND lower(job.ranges) < limit_at, 'lost_before', scd2_engine.instant_sql(limit_at, job.time_type), 'loss_reason', quote_literal(reason),
        'pruning', quote_literal(CASE WHEN job.full_refresh THEN 'full_refresh' ELSE 'prune' END),
        'guards_erasure', job.strategy = 'log' AND job.options ? 'deleted_when' AND NOT (job.prune OR job.force),
        'guards_tail', is_periods AND NOT (job.prune OR job.force), 'source_is_empty', no_rows, 'max_delete_fraction', quote_literal(fraction),
        'guards_share', NOT job.force AND (fraction::float8 < 1 OR no_rows OR job.vars ? 'hiding_tables') AND (NOT job.is_empty OR job.strategy = 'dumps'),
        'hidden_in', quote_nullable(job.vars ->> 'hiding_tables'),
        'counts_dumps', job.strategy = 'dumps');
END $$;
