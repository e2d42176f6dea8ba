-- Dumps from several sources. One that lacks a source is a missed one only after that source's first. That time is
-- remembered, since a staging table cannot tell. When it moves, merged dumps change their meaning, and the run merges
-- those again.

-- Adds to the run's ranges the dumps that have become missed ones in "missed", and complete ones in "complete".
CREATE FUNCTION scd2_engine.merge_dumps_again(INOUT job scd2_engine.job, missed tsmultirange, complete tsmultirange)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    again   tsmultirange;
    revoked tsmultirange;
BEGIN
    -- A dump that has left the source deleted keys too.
    SELECT coalesce(range_agg(bucket), '{}'), coalesce(range_agg(bucket) FILTER (WHERE NOT is_whole), '{}')
    INTO again, revoked
    FROM (SELECT tsrange(starts, ends) AS bucket, max(at) AS at,
                 scd2_engine.is_whole_dump(job, array_agg(label), ends) AS is_whole
          FROM unnest(scd2_engine.find_deliveries(job, missed + complete) || CASE
                   WHEN scd2_engine.dumps_can_be_recalled(job) THEN scd2_engine.remembered_deliveries(job, missed) END)
          WHERE label = ANY ((job.source).labels)
          GROUP BY starts, ends) dumps
    WHERE CASE WHEN is_whole THEN complete ELSE missed END @> at;
    job.first_dumps.revoked := revoked;
    job.first_dumps.mended := again - (job.plan).ranges;
    job.plan.ranges := (job.plan).ranges + again;
END $$;

-- Fills in job.first_dumps.
CREATE FUNCTION scd2_engine.plan_first_dumps(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan     scd2_engine.plan := job.plan;
    known    jsonb := job.state -> 'first_dumps';
    since    timestamp[] := '{}'::timestamp[];
    missed   tsmultirange := '{}'::tsmultirange;
    complete tsmultirange := '{}'::tsmultirange;
    moved    tsmultirange;
    label    text;
    item     text;
    oldest   timestamp;
    old      timestamp;
    new      timestamp;
BEGIN
    FOR label, item IN SELECT * FROM unnest((job.source).labels, (job.source).parts) LOOP
        oldest := coalesce(scd2_engine.source_time(job, 'min', item), 'infinity');
        old := CASE WHEN known ? label THEN scd2_engine.instant_of(known -> label) ELSE 'infinity' END;
        new := CASE
            WHEN oldest > old AND plan.prune AND plan.ranges @> old THEN oldest
            WHEN oldest >= old THEN old
            ELSE least(old, scd2_engine.source_time(job, 'min', item, scd2_engine.time_sql(job, plan.ranges))) END;
        since := since || least(new, oldest);
        -- With nothing merged after that dump, there will be nothing to mend when its turn comes.
        IF isfinite(oldest) AND scd2_engine.bucket_end(job, oldest) >= job.merged_until THEN
            new := least(new, oldest);
        END IF;
        -- Under a key_filter, the other keys are still to be mended.
        job.state := scd2_engine.with_instant(job.state,
            CASE WHEN known ? label AND plan.is_filtered THEN old ELSE new END, 'first_dumps', label);

        CONTINUE WHEN known IS NULL;
        moved := scd2_engine.span(greatest(scd2_engine.bucket_end(job, least(old, new)), job.expired_before),
                                  least(scd2_engine.bucket_end(job, greatest(old, new)), job.merged_until));
        IF new < old THEN
            missed := missed + moved;
        ELSE
            complete := complete + moved;
        END IF;
    END LOOP;

    job.first_dumps.since := since;
    IF missed + complete <> '{}' THEN
        job := scd2_engine.merge_dumps_again(job, missed, complete);
    END IF;
END $$;
