-- The state with its member "positions" as it will be after the run, which may be refused for them; see
-- sql/catch_up/positions.sql. They go with the slices.
CREATE FUNCTION scd2_engine.with_positions(job scd2_engine.job, days scd2_engine.day[]) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan      scd2_engine.plan := job.plan;
    source    scd2_engine.source := job.source;
    positions jsonb := CASE WHEN job.state ? 'slices' THEN job.state -> 'positions' END;
    pruned    tsmultirange := plan.ranges * scd2_engine.span(plan.pruned_from, 'infinity');
BEGIN
    IF NOT (days IS NOT NULL AND scd2_engine.is_sequenced(job) AND scd2_engine.can_fold(job)) THEN
        RETURN job.state - 'positions';
    ELSIF plan.ranges <> '{}' THEN
        positions := scd2_engine.follow_positions(job.target, positions, source.item, source.sequence,
            compared => CASE WHEN job.tracks THEN source.tracked || source.overwritten || source.updated ELSE '{}' END,
            at => (job.mapping).event_time,
            is_deletion => format('%s IS TRUE OR %s', coalesce((source.deleted_when).sql, 'false'),
                                  scd2_engine.is_truncation_sql(job)),
            is_merged => scd2_engine.time_sql(job, plan.ranges),
            is_picked => plan.key_filter,
            is_pruned => CASE WHEN plan.prune AND NOT plan.is_filtered
                              THEN format('(%s) AND (%s)', scd2_engine.ranges_sql('first', job.time_type, pruned),
                                          scd2_engine.ranges_sql('last', job.time_type, pruned))
                              ELSE 'false' END,
            force => plan.force,
            lost => CASE WHEN plan.is_catch_up THEN
                (SELECT coalesce(range_agg(tsrange((d.merged).first, (d.merged).last, '[]')), '{}')
                 FROM unnest(days) d WHERE d.is_lost) END);
    END IF;
    RETURN job.state - 'positions' || jsonb_strip_nulls(jsonb_build_object('positions', positions));
END $$;
