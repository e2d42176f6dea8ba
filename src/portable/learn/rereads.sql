-- Refuses a run whose source rows no longer bear out what is stored. Both editions share the checks, in
-- src/sql/catch_up. This file spares a run those that cannot refuse it.

-- See sql/catch_up/reading.sql.
CREATE FUNCTION scd2_engine.reading_of(job scd2_engine.job) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    source scd2_engine.source := job.source;
BEGIN
    RETURN jsonb_build_object(
        'source', source.item, 'at', format('(%s)', (job.mapping).event_time),
        'exact_at', format('(%s)', (source.updated_at).sql),
        'is_deletion', format('%s IS TRUE OR %s', coalesce((source.deleted_when).sql, 'false'),
                              scd2_engine.is_truncation_sql(job)),
        'is_merged', format('(%s)', CASE WHEN job.is_replay THEN scd2_engine.time_sql(job, (job.plan).ranges)
                                         ELSE 'true' END),
        'is_picked', format('(%s)', (job.plan).key_filter), 'stored', source.stored_names,
        'tracked', source.tracked, 'updated', source.updated, 'overwritten', source.overwritten,
        'partial', source.partial,
        'ranks', format(', (%s)', (source.updated_at).sql) || (
            SELECT coalesce(string_agg(format(', %I %s NULLS FIRST', name, CASE WHEN descends THEN 'DESC' END), ''), '')
            FROM unnest(source.sequence || source.order_by,
                        array_fill(false, ARRAY[cardinality(source.sequence)]) || source.descending)
                 o (name, descends)));
END $$;

-- Judges a run by its days, and the state as it was before it.
CREATE FUNCTION scd2_engine.check_rereads(job scd2_engine.job, days scd2_engine.day[]) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan      scd2_engine.plan := job.plan;
    expired   timestamp := CASE WHEN plan.prune THEN nullif(job.expired_before, '-infinity') END;
    carries   boolean := job.strategy = 'log'
                         AND (scd2_engine.has_lists(job) OR scd2_engine.inherits(job) AND expired IS NOT NULL);
    surveyed  tsmultirange := (job.comparison).surveyed;
    overruled tsmultirange := scd2_engine.overruled_time(job);
    may_lack  boolean;
    reread    record;
BEGIN
    IF plan.force OR job.is_empty OR plan.full_refresh OR plan.ranges = '{}'
       OR plan.is_filtered AND NOT (plan.is_catch_up OR carries)
       OR (lower(plan.ranges) <= scd2_engine.newest_merged(job.state #> '{slices,days}')) IS NOT TRUE THEN
        RETURN;
    END IF;
    may_lack := NOT plan.is_catch_up OR job.state -> 'slices' ? 'unfollowed' OR isfinite(job.expired_before)
                OR EXISTS (SELECT FROM unnest(days) d WHERE d.is_lost);
    -- A run on a range has not summed up the later days, and one with a key_filter none.
    IF carries AND NOT plan.is_catch_up THEN
        days := scd2_engine.later_days(job);
        surveyed := scd2_engine.span('-infinity', 'infinity');
    END IF;

    SELECT range_agg(times) AS known,
           coalesce(range_agg(times) FILTER (WHERE is_seen AND is_lost AND overruled @> times), '{}') AS pruned,
           coalesce(range_agg(times) FILTER (WHERE is_seen AND is_lost AND NOT overruled @> times), '{}') AS lost,
           coalesce(range_agg(times) FILTER (WHERE differs), '{}') AS changed,
           bool_or(differs AND (d.found).rows <= (d.merged).rows) AS is_corrected
    INTO reread
    FROM unnest(days) d, tsrange((d.merged).first, (d.merged).last, '[]') times,
         LATERAL (SELECT surveyed @> times) s (is_seen),
         LATERAL (SELECT is_seen AND (d.found).sum <> (d.merged).sum AND plan.ranges @> (d.merged).first) c (differs)
    WHERE (d.merged).last >= lower(plan.ranges) AND (d.merged).first >= job.begin_at;

    IF reread.is_corrected THEN
        PERFORM scd2_engine.refuse_wiped_columns(job.target, scd2_engine.reading_of(job), reread.changed);
    END IF;
    IF carries AND may_lack AND reread.known IS NOT NULL THEN
        PERFORM scd2_engine.refuse_taken_back(job.target, job.options, scd2_engine.reading_of(job), reread.known,
                                              reread.pruned, reread.lost, reread.changed, expired);
    END IF;
END $$;

-- Refuses rows that a valid_from without a zone would reorder, and gives the state with what force settles.
CREATE FUNCTION scd2_engine.check_repeated_hour(job scd2_engine.job) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.time_type <> 'timestamp'::regtype OR job.strategy NOT IN ('log', 'periods')
       OR (job.source).updated_at.type <> 'timestamptz'::regtype OR job.options ->> 'time_zone' = 'UTC' THEN
        RETURN job.state;
    END IF;
    RETURN job.state || jsonb_strip_nulls(jsonb_build_object('settled', scd2_engine.vet_repeated_hour(
        job.target, job.options, scd2_engine.reading_of(job), (job.plan).ranges, job.state -> 'settled',
        (job.plan).force)));
END $$;
