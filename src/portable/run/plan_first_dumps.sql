-- A dump that lacks a source is a missed one only after that source's first. The time is remembered, since a
-- staging table cannot tell. When it moves, merged dumps change their meaning, and the run merges those again.
CREATE FUNCTION scd2_engine.plan_first_dumps(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    known    jsonb := job.state -> 'first_dumps';
    firsts   timestamp[] := '{}'::timestamp[];
    missed   tsmultirange := '{}'::tsmultirange;
    complete tsmultirange := '{}'::tsmultirange;
    again    tsmultirange;
    revoked  tsmultirange;
    moved    tsmultirange;
    oldest   timestamp;
    old      timestamp;
    new      timestamp;
BEGIN
    FOR part IN 1 .. cardinality(job.parts) LOOP
        oldest := coalesce(scd2_engine.source_time(job, 'min', job.parts[part]), 'infinity');
        old := CASE WHEN known ? job.labels[part] THEN scd2_engine.instant_of(known -> job.labels[part]) ELSE 'infinity' END;
        new := CASE WHEN oldest > old AND job.prune AND job.ranges @> old THEN oldest WHEN oldest >= old THEN old
                    ELSE least(old, scd2_engine.source_time(job, 'min', job.parts[part], scd2_engine.time_sql(job, job.ranges))) END;
        firsts := firsts || least(new, oldest);
        -- With nothing merged after that dump, there will be nothing to mend when its turn comes.
        IF isfinite(oldest) AND (scd2_engine.bucket(oldest, job.time_type, job.grain)).ends >= job.horizon THEN
            new := least(new, oldest);
        END IF;
        -- Under a key_filter, the other keys are still to be mended.
        job.state := scd2_engine.with_instant(job.state, CASE WHEN known ? job.labels[part] AND (job.vars -> 'is_filtered')::boolean THEN old ELSE new END,
                                              'first_dumps', job.labels[part]);
        moved := scd2_engine.span(greatest((scd2_engine.bucket(least(old, new), job.time_type, job.grain)).ends, job.expired),
                                  least((scd2_engine.bucket(greatest(old, new), job.time_type, job.grain)).ends, job.horizon));
        IF known IS NOT NULL AND new < old THEN
            missed := missed + moved;
        ELSIF known IS NOT NULL THEN
            complete := complete + moved;
        END IF;
    END LOOP;
    job.vars := job.vars || jsonb_build_object('first_dumps', format('ARRAY[%s]', (SELECT string_agg(scd2_engine.instant_sql(f, job.time_type), ', ') FROM unnest(firsts) f)));
    IF missed + complete <> '{}' THEN
        EXECUTE scd2_engine.render(job, 'WITH ' || scd2_engine.stage_dumps() || $sql$
            SELECT coalesce(range_agg(tsrange(starts, ends)), '{empty}'), coalesce(range_agg(tsrange(starts, ends)) FILTER (WHERE NOT is_complete), '{empty}')
            FROM (SELECT scd2_engine.instant(at) AS at, bucket IN (SELECT bucket FROM scd2_dumps) AS is_complete FROM scd2_deliveries) d, scd2_engine.bucket(at, $3, $4)
            WHERE CASE WHEN is_complete THEN $2 ELSE $1 END @> at$sql$,
            jsonb_build_object('bucket', scd2_engine.bucket_sql(job), 'deliveries', scd2_engine.deliveries_sql(job, missed + complete), 'empty', '{}'))
        INTO again, revoked USING missed, complete, job.time_type, job.grain;
        job.vars := job.vars || jsonb_build_object('revokes', revoked <> '{}', 'revoked', scd2_engine.ranges_sql('at', job.time_type, revoked),
                                                   'mends', again - job.ranges <> '{}', 'mended', scd2_engine.ranges_sql('at', job.time_type, again - job.ranges));
        job.ranges := job.ranges + again;
    END IF;
END $$;
