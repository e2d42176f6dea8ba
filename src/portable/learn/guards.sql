-- Which guards can refuse the run. They judge the source without key_filter: one deleted key is not all keys.
--
-- A guard is a field of the type "guards", which is set here, a test in a stage, and a routine in stages/refusals.sql.
CREATE FUNCTION scd2_engine.plan_guards(job scd2_engine.job, OUT guards scd2_engine.guards)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan    scd2_engine.plan := job.plan;
    no_rows boolean;
BEGIN
    IF plan.force THEN
        guards := ROW(false, NULL, NULL, false, false, false, false, false)::scd2_engine.guards;
        RETURN;
    END IF;
    no_rows := (job.survey).rows_read = 0
               AND NOT scd2_engine.exists_row((job.source).item, scd2_engine.time_sql(job, plan.ranges));

    guards.erasure := job.strategy = 'log' AND job.options ? 'deleted_when' AND NOT plan.prune;
    guards.tail := job.strategy = 'periods' AND NOT plan.prune;
    guards.unsourced := guards.tail AND plan.prune_is_unset AND NOT job.is_empty;
    guards.source_is_empty := no_rows AND NOT job.is_replay;
    -- In a first load, only a dump can delete a key.
    guards.share := (NOT job.is_empty OR job.strategy = 'dumps') AND (job.can_delete OR plan.prune)
                AND (coalesce(job.options ->> 'max_delete_fraction', '1')::float8 < 1
                     OR guards.source_is_empty OR plan.hiding_tables IS NOT NULL);

    -- A prune that spares the time before the source's rows loses nothing to trimming.
    guards.loss := plan.prune AND NOT job.is_empty AND plan.ranges <> '{}' AND plan.pruned_from = '-infinity';
    IF NOT guards.loss THEN
        RETURN;
    ELSIF plan.full_refresh THEN
        guards.lost_before := 'infinity';
        guards.loss_reason := 'The source has no row for it, and may have been trimmed.';
    ELSIF job.strategy = 'periods' THEN
        guards.lost_before := '-infinity';
    ELSIF no_rows THEN
        guards.lost_before := 'infinity';
        guards.loss_reason := 'The source has no row at all in the range.';
    ELSE
        -- A source that ignores snapshots may have no row by now.
        guards.lost_before := (SELECT coalesce(max(scd2_engine.source_time(job, 'min', part)), 'infinity')
                               FROM unnest((job.source).parts) part);
        IF job.state ? 'replay' THEN
            guards.lost_before := scd2_engine.instant_of(job.state #> '{replay,extent,1}');
        END IF;
        guards.loss_reason := format('A source has no row before %s, and may have been trimmed.',
                                     scd2_engine.instant_text(guards.lost_before, job.time_type));
    END IF;
    guards.loss := lower(plan.ranges) < guards.lost_before;
END $$;

-- An empty period is skipped. If no other period of its key begins before it, its stored version would stay, which
-- will hardly be meant.
CREATE FUNCTION scd2_engine.refuse_voided(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    periods text := scd2_engine.render(job.slots,
        '(SELECT {columns|@source AS @}, {time}::{clock} AS at FROM {source} WHERE {source_filter}) periods',
        'time', (job.mapping).event_time, 'clock', (job.form).clock, 'source', (job.source).item,
        'source_filter', (job.plan).source_filter);
BEGIN
    IF NOT scd2_engine.exists_row(periods, 'period_end = at') THEN
        RETURN;
    END IF;
    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT scd2_engine.refuse_emptied_period({key_text}, min(at)::{time_type}::text)
        FROM (SELECT {keys}, at
              FROM (SELECT *, min(at) FILTER (WHERE period_end > at) OVER (PARTITION BY {keys}) AS first
                    FROM {periods}) s
              WHERE period_end = at AND at < coalesce(first, 'infinity') AND at >= {expired_before}
              INTERSECT
              SELECT {keys}, starts
              FROM (SELECT {keys|@stored AS @}, {bookkeeping} FROM {target} source WHERE {key_filter}) t
              WHERE NOT gone AND starts < until) voided
        GROUP BY {keys}$sql$,
        'key_text', (job.form).key_text, 'time_type', job.time_type::text, 'periods', periods,
        'expired_before', scd2_engine.instant_sql(job.expired_before, job.time_type),
        'bookkeeping', (job.form).bookkeeping, 'target', (job.form).target, 'key_filter', (job.plan).key_filter);
END $$;
