-- What a run must find out about a source of periods. The rules are in src/sql/periods/.

-- A query for the key, the start and the end of the source's rows that meet a condition.
CREATE FUNCTION scd2_engine.periods_sql(job scd2_engine.job, condition text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, 'SELECT {keys|@source}, {time}, {ends} FROM {source} WHERE {condition}',
        'time', (job.mapping).event_time, 'ends', (job.source).valid_until.sql, 'source', (job.source).item,
        'condition', condition);
END $$;

-- Whether a sample of the keys shows that the ends of a large source are plain. That saves sorting all of it.
CREATE FUNCTION scd2_engine.sample_is_plain(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    seen jsonb;
BEGIN
    IF (job.survey).rows_read < 20000 OR (job.plan).is_filtered THEN
        RETURN false;
    ELSIF NOT job.options ? 'valid_to_current'
          AND scd2_engine.exists_row((job.source).item, scd2_engine.is_sentinel_sql((job.source).valid_until.sql)) THEN
        RETURN false;
    END IF;
    EXECUTE scd2_engine.conventions_sql(
        scd2_engine.periods_sql(job, scd2_engine.render(job.slots,
            'pg_catalog.hashtext(pg_catalog.concat({keys|@source}) COLLATE "C") % 16 = 0')),
        cardinality(job.key), job.time_type, (job.source).valid_until.type) INTO seen;
    RETURN (NOT seen ?| '{far_end,gap}' AND (seen -> 'keys')::bigint >= 200
            AND (seen -> 'pairs')::bigint >= 200) IS TRUE;
END $$;

-- Refuses ends that follow another tool's convention. It returns the state with what force has settled.
CREATE FUNCTION scd2_engine.vet_conventions(job scd2_engine.job) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan    scd2_engine.plan := job.plan;
    settled jsonb := job.state -> 'settled';
    seen    jsonb;
BEGIN
    IF scd2_engine.sample_is_plain(job) THEN
        RETURN job.state;
    END IF;
    EXECUTE scd2_engine.run_conventions_sql(scd2_engine.periods_sql(job, 'true'),
        CASE WHEN plan.is_filtered THEN scd2_engine.periods_sql(job, plan.source_filter) END,
        cardinality(job.key), job.time_type, (job.source).valid_until.type) INTO seen;
    settled := scd2_engine.judge_conventions(seen, job.options, settled, plan.force);
    RETURN CASE WHEN settled IS NULL THEN job.state ELSE job.state || jsonb_build_object('settled', settled) END;
END $$;

-- For a job that the option prune governs. A timeline is incomplete in time that has expired in one of its histories,
-- so the job leaves that time alone, as if it had expired in its own target.
CREATE FUNCTION scd2_engine.spare_expired_upstream(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    in_utc timestamp := scd2_engine.expired_upstream(job.options) AT TIME ZONE 'UTC';
    as_own scd2_engine.job := job;
BEGIN
    IF in_utc IS NULL THEN
        RETURN;
    END IF;
    as_own.state := scd2_engine.with_instant(job.state, in_utc, 'expired_before');
    job.expired_before := greatest(job.expired_before, scd2_engine.expiry_of(as_own));
    job.begin_at := greatest(job.begin_at, job.expired_before);
    job.plan.ranges := scd2_engine.span(job.begin_at, 'infinity');
END $$;

-- The step of learn for periods, after the survey.
CREATE FUNCTION scd2_engine.learn_periods(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan scd2_engine.plan := job.plan;
BEGIN
    IF plan.prune AND NOT plan.prune_is_given AND NOT job.is_empty THEN
        job := scd2_engine.spare_expired_upstream(job);
    END IF;
    IF NOT job.writes THEN
        RETURN;
    END IF;
    job.state := scd2_engine.vet_conventions(job);
    -- Otherwise such a version is pruned, or the run is refused for it.
    IF NOT (plan.prune OR job.is_empty OR plan.force OR plan.prune_is_unset) THEN
        PERFORM scd2_engine.refuse_voided(job);
    END IF;
END $$;
