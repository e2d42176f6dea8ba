-- One pass over the rows of a run, before the statement that computes its changes.

-- SQL for the pattern of NULLs in a key. A run that replays leaves out the columns that cannot be NULL.
CREATE FUNCTION scd2_engine.null_pattern_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(string_agg(format('num_nulls(k%s) * %s', i, 1 << i - 1), ' + '), '0')
            FROM generate_subscripts(job.key, 1) i
            WHERE NOT job.is_replay OR NOT (scd2_engine.field_named((job.source).fields, job.key[i])).is_not_null);
END $$;

-- A query for the type "facts" of a first load of plain dumps, with their instants. "rows" is a FROM and a WHERE.
CREATE FUNCTION scd2_engine.dump_facts_sql(job scd2_engine.job, rows text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        SELECT 0, sum(n)::bigint, coalesce(sum(n) FILTER (WHERE at IS NOT NULL), 0)::bigint,
               CASE WHEN count(*) = count(DISTINCT {bucket}) THEN array_agg(at::{clock} ORDER BY at)::text END,
               scd2_engine.instant(min(at)), scd2_engine.instant(max(at)), NULL::timestamp, NULL::timestamp
        FROM (SELECT {time} AS at, count(*) AS n {rows} GROUP BY 1) r$sql$,
        'bucket', scd2_engine.bucket_sql(job), 'clock', (job.form).clock,
        'time', (job.mapping).event_time, 'rows', rows);
END $$;

-- The same for any other run. Where stored rows will be looked up, it gives a row for each pattern of NULLs.
CREATE FUNCTION scd2_engine.facts_sql(job scd2_engine.job, rows text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    loaded_at  scd2_engine.expression := (job.source).loaded_at;
    pattern    text := CASE WHEN job.is_empty THEN '0' ELSE (job.survey).null_pattern END;
    load_times text := '';
    load_facts text := 'NULL::timestamp, NULL::timestamp';
BEGIN
    IF job.is_replay AND loaded_at.sql IS NOT NULL THEN
        load_times := format(', %s AS loaded, %s OR %s AS is_loaded', loaded_at.sql,
                             scd2_engine.compare_sql(loaded_at, '<=', job.clock), scd2_engine.far_load_sql(job));
        load_facts := format($sql$
            scd2_engine.instant(max(loaded) FILTER (WHERE is_loaded AND at IS NOT NULL)),
            scd2_engine.instant(max(at) FILTER (WHERE loaded IS NULL AND at <= %s))$sql$,
            scd2_engine.instant_sql(scd2_engine.to_clock(job.clock, job.time_type), job.time_type));
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        SELECT {pattern}, count(*), count(at), NULL::text, scd2_engine.instant(min(at)), scd2_engine.instant(max(at)),
               {load_facts}
        FROM (SELECT {keys|@source AS @}, {time} AS at{load_times} {rows}) r
        {group_by}$sql$,
        'pattern', pattern, 'load_facts', load_facts, 'load_times', load_times, 'rows', rows,
        'time', coalesce((job.mapping).event_time, 'NULL::timestamp'),
        'group_by', scd2_engine.only_if(pattern <> '0', 'GROUP BY 1'));
END $$;

-- The state as it will stand after the run. "newest_past" is the newest time of a row that is not in the future, and
-- "loaded" has what each source's mark may become.
CREATE FUNCTION scd2_engine.advance_state(job scd2_engine.job, newest_past timestamp, loaded timestamp[]) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.on_current THEN
        RETURN scd2_engine.with_instant(job.state, (job.plan).as_of, 'as_of');
    ELSIF job.is_replay AND job.writes THEN
        job.state := scd2_engine.with_instant(job.state,
            greatest(job.merged_until, scd2_engine.bucket_end(job, (job.survey).newest)), 'horizon');
        IF NOT (job.plan).is_filtered THEN
            job.state := scd2_engine.advance_marks(job, loaded);
            job.state := scd2_engine.advance_coverage(job, newest_past);
        END IF;
    END IF;
    RETURN job.state;
END $$;

-- Fills in job.survey, refuses rows with a bad time, and moves job.state on.
CREATE FUNCTION scd2_engine.survey_source(INOUT job scd2_engine.job, days scd2_engine.day[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan        scd2_engine.plan := job.plan;
    parts       text[] := (job.source).parts;
    in_ranges   text := scd2_engine.time_sql(job, plan.ranges);
    condition   text := in_ranges;
    now         timestamp := scd2_engine.to_clock(job.clock, job.time_type);
    lists_dumps boolean := (job.mapping).is_plain_dump AND job.is_empty AND NOT plan.is_filtered;
    newest_past timestamp := '-infinity'::timestamp;
    loaded      timestamp[] := array_fill('-infinity'::timestamp, ARRAY[cardinality(parts)]);
    survey      scd2_engine.survey;
    facts       scd2_engine.facts;
    rows        text;
BEGIN
    -- A catch-up that compares days has seen to the rows without a time, and its marks go by all that it found merged.
    IF (job.comparison).newest IS NOT NULL THEN
        newest_past := (SELECT max(n) FROM unnest((job.comparison).newest) n);
        loaded := ARRAY(SELECT scd2_engine.to_utc(n, job.time_type) FROM unnest((job.comparison).newest) n);
    END IF;
    IF (job.comparison).newest IS NOT NULL OR job.is_replay AND scd2_engine.null_times_are_settled(job) THEN
        in_ranges := scd2_engine.timed_sql(job, plan.ranges);
        condition := in_ranges;
    ELSIF job.is_replay AND (plan.sees_nulls OR plan.is_catch_up) THEN
        condition := scd2_engine.time_or_null_sql(job, plan.ranges);
    END IF;
    survey.rows_read := 0;
    survey.untimed := 0;
    survey.newest := '-infinity';
    survey.null_pattern := scd2_engine.null_pattern_sql(job);
    survey.null_patterns := '{}';
    job.survey := survey;

    FOR part IN 1 .. cardinality(parts) LOOP
        rows := format('FROM %s WHERE %s AND %s', parts[part], condition, plan.source_filter);
        FOR facts.pattern, facts.rows, facts.timed, facts.instants, facts.oldest, facts.newest, facts.loaded,
            facts.unloaded IN EXECUTE coalesce(
            scd2_engine.summed_facts_sql(job, days, part, lists_dumps),
            CASE WHEN lists_dumps THEN scd2_engine.dump_facts_sql(job, rows) ELSE scd2_engine.facts_sql(job, rows) END)
            USING days
        LOOP
            CONTINUE WHEN coalesce(facts.rows, 0) = 0;
            -- A later catch-up cannot place rows without a time, and only warns of them.
            IF plan.is_catch_up AND NOT plan.sees_nulls THEN
                survey.untimed := survey.untimed + facts.rows - facts.timed;
                facts.rows := facts.timed;
            END IF;
            IF job.options ? 'updated_at'
               AND (facts.timed < facts.rows OR facts.oldest = '-infinity'
                    OR facts.newest >= least((job.form).open_from, scd2_engine.far_future())) THEN
                PERFORM scd2_engine.refuse_times(job, CASE WHEN plan.sees_nulls THEN condition ELSE in_ranges END);
            END IF;
            IF facts.loaded >= scd2_engine.far_future() THEN
                PERFORM scd2_engine.refuse_far_load(job, rows);
            END IF;
            survey.rows_read := survey.rows_read + facts.rows;
            survey.newest := greatest(survey.newest, facts.newest);
            survey.null_patterns := array_remove(survey.null_patterns, facts.pattern) || facts.pattern;
            survey.instants := quote_literal(facts.instants) || '::' || (job.form).clock || '[]';

            -- Rows in the future move neither marks nor coverage.
            CONTINUE WHEN NOT job.is_replay;
            IF facts.newest > now THEN
                facts.newest := scd2_engine.source_time(job, 'max', parts[part],
                    condition || ' AND '
                    || scd2_engine.time_sql(job, scd2_engine.span('-infinity', now + interval '1 us')));
            END IF;
            newest_past := greatest(newest_past, facts.newest);
            loaded[part] := greatest(loaded[part], scd2_engine.to_utc(facts.loaded, (job.source).loaded_at.type),
                scd2_engine.to_utc(CASE WHEN job.options ? 'loaded_at' THEN facts.unloaded ELSE facts.newest END,
                                   job.time_type));
        END LOOP;
    END LOOP;

    -- Under a key_filter, a dump may have events but no row that is read.
    IF job.strategy = 'dumps' AND plan.is_filtered THEN
        survey.newest := greatest(survey.newest, scd2_engine.source_time(job, 'max', (job.source).item,
            condition || ' AND isfinite' || (job.source).updated_at.sql));
    END IF;
    job.survey := survey;
    job.state := scd2_engine.advance_state(job, newest_past, loaded);
END $$;
