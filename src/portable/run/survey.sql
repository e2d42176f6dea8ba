-- Counts the rows of a run, and moves marks and coverage as they will stand after it.
CREATE FUNCTION scd2_engine.survey(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_replay   boolean := job.strategy IN ('log', 'dumps');
    is_filtered boolean := (job.vars -> 'is_filtered')::boolean;
    condition   text := scd2_engine.time_sql(job, job.ranges);
    newest_past timestamp := '-infinity'::timestamp;
    loaded      timestamp[] := '{}'::timestamp[];
    has_patterns boolean;
    facts       scd2_engine.facts;
BEGIN
    IF (job.sees_nulls OR job.is_catch_up) AND is_replay THEN
        condition := format('(%s OR %s IS NULL)', condition, (job.updated_at).sql);
    END IF;
    job.rows_read := 0;
    job.untimed := 0;
    job.newest := '-infinity';
    job.null_patterns := '{}';
    job.vars := job.vars || jsonb_build_object('null_pattern', (
        SELECT coalesce(string_agg(format('num_nulls(k%s) * %s', i, 1 << i - 1), ' + '), '0') FROM generate_subscripts(job.key, 1) i
        WHERE NOT (scd2_engine.field_named(job.source_fields, job.key[i])).is_not_null OR NOT is_replay));
    has_patterns := NOT job.is_empty AND job.vars ->> 'null_pattern' <> '0';
    FOR part IN 1 .. cardinality(job.parts) LOOP
        loaded[part] := '-infinity';
        FOR facts.pattern, facts.rows, facts.timed, facts.instants, facts.oldest, facts.newest, facts.loaded, facts.unloaded IN EXECUTE scd2_engine.render(job, $sql$
            SELECT 0 AS pattern, sum(n)::bigint AS rows, coalesce(sum(n) FILTER (WHERE at IS NOT NULL), 0)::bigint AS timed, -- if lists_instants
                   CASE WHEN count(*) = count(DISTINCT {bucket}) THEN array_agg(at::{clock} ORDER BY at)::text END AS instants, -- if lists_instants
            SELECT {pattern} AS pattern, count(*) AS rows, count(at) AS timed, NULL::text AS instants, -- if not lists_instants
                   scd2_engine.instant(min(at)) AS oldest, scd2_engine.instant(max(at)) AS newest,
                   scd2_engine.instant(max(loaded) FILTER (WHERE is_loaded AND at IS NOT NULL)) AS loaded, -- if has_loaded
                   scd2_engine.instant(max(at) FILTER (WHERE loaded IS NULL AND at <= {now})) AS unloaded -- if has_loaded
                   NULL::timestamp AS loaded, NULL::timestamp AS unloaded -- if not has_loaded
            FROM (SELECT {at} AS at, count(*) AS n -- if lists_instants
            FROM (SELECT {keys|@source AS @}, {at} AS at -- if not lists_instants
                         , {loaded_at} AS loaded, {is_loaded} AS is_loaded -- if has_loaded
                  FROM {part} WHERE {condition} AND {source_filter}
                  GROUP BY 1 -- if lists_instants
            ) r
            GROUP BY 1 -- if has_patterns$sql$,
            jsonb_build_object('lists_instants', (job.vars -> 'is_plain_dump')::boolean AND job.is_empty AND NOT is_filtered, 'bucket', scd2_engine.bucket_sql(job),
                               'has_patterns', has_patterns, 'pattern', CASE WHEN has_patterns THEN job.vars ->> 'null_pattern' ELSE '0' END,
                               'part', job.parts[part], 'condition', condition, 'at', coalesce(job.vars ->> 'time', 'NULL::timestamp'),
                               'now', scd2_engine.instant_sql(scd2_engine.to_clock(job.clock, job.time_type), job.time_type),
                               'has_loaded', is_replay AND job.options ? 'loaded_at', 'loaded_at', (job.loaded_at).sql,
                               'is_loaded', CASE WHEN job.options ? 'loaded_at' THEN scd2_engine.loaded_sql(job, '<=', job.clock, job.loaded_at) END))
        LOOP
            CONTINUE WHEN coalesce(facts.rows, 0) = 0;
            job.vars := job.vars || jsonb_build_object('instants', quote_literal(facts.instants) || '::' || (job.vars ->> 'clock') || '[]');
            -- A later catch-up cannot place rows without a time, and only warns of them.
            IF job.is_catch_up AND NOT job.sees_nulls THEN
                job.untimed := job.untimed + facts.rows - facts.timed;
                facts.rows := facts.timed;
            END IF;
            IF job.options ? 'updated_at' AND (facts.timed < facts.rows OR facts.oldest = '-infinity' OR facts.newest >= job.open_from) THEN
                PERFORM scd2_engine.refuse_times(job, CASE WHEN job.sees_nulls THEN condition ELSE scd2_engine.time_sql(job, job.ranges) END);
            END IF;
            job.rows_read := job.rows_read + facts.rows;
            job.newest := greatest(job.newest, facts.newest);
            job.null_patterns := array_remove(job.null_patterns, facts.pattern) || facts.pattern;
            CONTINUE WHEN NOT is_replay;
            IF facts.newest > scd2_engine.to_clock(job.clock, job.time_type) THEN
                facts.newest := scd2_engine.source_time(job, 'max', job.parts[part], condition || ' AND ' || scd2_engine.time_sql(
                    job, scd2_engine.span('-infinity', scd2_engine.to_clock(job.clock, job.time_type) + interval '1 us')));
            END IF;
            newest_past := greatest(newest_past, facts.newest);
            loaded[part] := greatest(loaded[part], scd2_engine.to_utc(facts.loaded, (job.loaded_at).type),
                                     scd2_engine.to_utc(CASE WHEN job.options ? 'loaded_at' THEN facts.unloaded ELSE facts.newest END, job.time_type));
        END LOOP;
    END LOOP;

    -- Under a key_filter, a dump may have events but no row that is read.
    IF job.strategy = 'dumps' AND is_filtered THEN
        job.newest := greatest(job.newest, scd2_engine.source_time(job, 'max', job.vars ->> 'source', condition || ' AND isfinite' || (job.updated_at).sql));
    END IF;
    IF (job.vars -> 'current')::boolean THEN
        job.state := scd2_engine.with_instant(job.state, job.as_of, 'as_of');
    ELSIF is_replay AND job.writes THEN
        job.state := scd2_engine.with_instant(job.state, greatest(job.horizon, (scd2_engine.bucket(job.newest, job.time_type, job.grain)).ends), 'horizon');
        IF NOT is_filtered THEN
            job := scd2_engine.advance_coverage(scd2_engine.advance_marks(job, loaded), newest_past);
        END IF;
    END IF;
END $$;
