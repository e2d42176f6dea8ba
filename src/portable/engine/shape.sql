-- How a statement goes about a job: what it reads, and which short cuts it may take.

-- Are there overwrite_cols or update_cols?
CREATE FUNCTION scd2_engine.has_lists(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN (job.source).overwritten <> '{}' OR (job.source).updated <> '{}';

-- Are there partial_cols?
CREATE FUNCTION scd2_engine.inherits(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN (job.source).partial <> '{}';

-- With nothing stored, they are filled in while the winners are chosen.
CREATE FUNCTION scd2_engine.fills_early(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN scd2_engine.inherits(job) AND job.is_empty;

-- Can an event be left without a version of its own?
CREATE FUNCTION scd2_engine.can_fold(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN job.tracks OR job.can_delete;

-- Can there be a marker whose version has expired? The source's deletion could not make it again, so it stays.
CREATE FUNCTION scd2_engine.may_have_lone_markers(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN isfinite(job.expired_before) AND job.roles ? 'is_deleted';

-- Does the result depend on all the stored rows of a key, and not only on those around the run's time?
CREATE FUNCTION scd2_engine.needs_whole_chains(job scd2_engine.job, shape scd2_engine.shape) RETURNS boolean IMMUTABLE
RETURN (job.source).overwritten <> '{}'
    OR job.strategy = 'periods'
    OR scd2_engine.is_sequenced(job)
    OR scd2_engine.inherits(job) AND shape.is_wide
    OR job.roles ? 'version_number'
    OR job.options ? 'first_valid_from';

-- From when on source rows can give a version a value. Those before expired_before do, though they start no version.
CREATE FUNCTION scd2_engine.recalled_from(job scd2_engine.job) RETURNS timestamp LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.is_empty OR job.begin_at > job.expired_before OR NOT isfinite(job.expired_before) THEN
        RETURN job.begin_at;
    END IF;
    RETURN coalesce(scd2_engine.first_bucket(job), '-infinity');
END $$;

-- Is there time after the run's start that it does not merge, and in which an earlier run may have folded an event?
CREATE FUNCTION scd2_engine.has_holes(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    ranges tsmultirange := (job.plan).ranges;
BEGIN
    RETURN job.is_replay AND (scd2_engine.can_fold(job) OR job.options ? 'partial_cols')
       AND (scd2_engine.span(lower(ranges), job.merged_until) - ranges <> '{}') IS TRUE;
END $$;

-- The condition on a narrow statement's changes under which a wide one must take its place. NULL means always. Most
-- runs change nothing before merged_until, and so read nothing outside their ranges.
CREATE FUNCTION scd2_engine.wide_if(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts  timestamp := lower((job.plan).ranges);
    is_late boolean := (starts < job.merged_until) IS TRUE;
BEGIN
    IF NOT job.is_replay THEN
        RETURN 'false';
    ELSIF scd2_engine.is_sequenced(job) THEN
        RETURN NULL;
    END IF;
    -- A prune must look as far the first time as it will when it is repeated.
    IF (job.plan).prune AND (scd2_engine.has_lists(job) OR scd2_engine.inherits(job))
       AND (is_late OR starts > scd2_engine.recalled_from(job)) THEN
        RETURN NULL;
    ELSIF is_late AND scd2_engine.has_holes(job) THEN
        RETURN 'kind <> ''keep''';
    ELSIF is_late AND scd2_engine.has_lists(job) AND starts > scd2_engine.recalled_from(job) THEN
        RETURN format($sql$kind = 'delete' OR until <> old_until AND least(until, old_until) < %1$s
                           OR gone AND at < %1$s AND kind <> 'keep'$sql$,
                      scd2_engine.instant_sql(job.merged_until, job.time_type));
    END IF;
    RETURN 'false';
END $$;

-- The time in which a statement reads source rows.
CREATE FUNCTION scd2_engine.time_to_read(job scd2_engine.job, is_wide boolean) RETURNS tsmultirange
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan   scd2_engine.plan := job.plan;
    starts timestamp := lower(plan.ranges);
    read   tsmultirange;
BEGIN
    -- A source that ignores snapshots may have gained rows since the survey, beyond the merged_until that is saved.
    read := plan.ranges
          * scd2_engine.span('-infinity', greatest((job.survey).newest + interval '1 us', job.merged_until));
    IF NOT is_wide THEN
        RETURN read;
    END IF;
    IF scd2_engine.has_lists(job) OR scd2_engine.inherits(job) AND (plan.prune OR scd2_engine.is_sequenced(job)) THEN
        starts := scd2_engine.recalled_from(job);
    END IF;
    IF scd2_engine.is_sequenced(job) THEN
        RETURN scd2_engine.span(least(starts, lower(plan.ranges)),
                                greatest(job.merged_until, upper(read), lower(plan.ranges), '-infinity'));
    END IF;
    RETURN read
         + scd2_engine.span(starts, greatest(job.merged_until, CASE WHEN plan.prune THEN lower(plan.ranges) END));
END $$;

-- Makes all the choices of a statement. types/statement.sql says what each means.
CREATE FUNCTION scd2_engine.shape_of(job scd2_engine.job, is_wide boolean, OUT shape scd2_engine.shape)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan scd2_engine.plan := job.plan;
BEGIN
    shape.is_wide := is_wide;
    shape.read := scd2_engine.time_to_read(job, is_wide);
    shape.reads_on := is_wide AND scd2_engine.has_holes(job) AND NOT scd2_engine.is_sequenced(job);
    shape.has_stored := NOT job.is_empty OR shape.reads_on;
    shape.is_stacked := (job.survey).instants IS NOT NULL AND NOT is_wide;
    shape.revises_early := scd2_engine.has_lists(job) AND job.is_empty AND NOT is_wide;
    shape.holds_apart := job.tracks AND shape.has_stored AND scd2_engine.is_referenced(job.target);
    shape.refuses_ties := job.options ->> 'on_tie' = 'error' AND NOT plan.counts_only;

    -- Keys without a source row must take part wherever a row's absence means something.
    shape.has_suspects := job.strategy = 'periods' AND NOT job.is_empty AND NOT job.roles ? 'version_number';
    shape.all_keys := plan.restates OR (job.survey).truncations IS NOT NULL
                   OR (plan.prune OR (job.guards).unsourced IS TRUE) AND NOT shape.has_suspects
                   OR job.strategy = 'dumps' AND job.deletes_missing;
    shape.observes := job.on_current AND NOT job.is_empty AND NOT shape.all_keys;
    shape.is_sifted := NOT shape.all_keys AND (is_wide OR shape.observes OR shape.has_suspects);
    IF NOT job.is_empty AND NOT shape.all_keys THEN
        shape.probed_index := scd2_engine.chain_index(job.target, job.key, job.roles ->> 'valid_from');
    END IF;

    shape.as_of := greatest(scd2_engine.round_to(job, 'valid_from', scd2_engine.to_clock(plan.as_of, job.time_type)),
                            job.expired_before);
    shape.window_start := CASE WHEN shape.observes THEN shape.as_of
                               WHEN job.on_current THEN '-infinity'
                               ELSE lower(plan.ranges) END;

    shape.bucket := scd2_engine.bucket_sql(job);
    shape.asked := scd2_engine.ranges_sql('at', job.time_type, plan.ranges);
    shape.merged := shape.asked;
    IF scd2_engine.is_sequenced(job) AND plan.ranges <> '{}' THEN
        shape.merged := scd2_engine.ranges_sql('at', job.time_type, scd2_engine.span(lower(plan.ranges), 'infinity'));
    END IF;
    shape.expired_before := scd2_engine.instant_sql(job.expired_before, job.time_type);
    -- The order that the stage before has left, so that nothing is sorted again.
    shape.sequence := CASE WHEN shape.has_stored AND job.grain <> 'none' THEN 'bucket, at'
                           WHEN shape.has_stored OR job.strategy = 'dumps' THEN 'bucket'
                           ELSE 'at' END;
    shape.tie_time := CASE WHEN job.options ? 'updated_at' THEN format('at::%s::text', job.time_type) ELSE 'NULL' END;
END $$;
