-- Conditions on the times of source rows, and questions about them.

-- The condition for source rows in some ranges. No index serves a cast, so the original value gets bounds too.
CREATE FUNCTION scd2_engine.time_sql(job scd2_engine.job, ranges tsmultirange) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    updated_at scd2_engine.expression := (job.source).updated_at;
    condition  text;
BEGIN
    IF NOT job.is_replay THEN
        RETURN 'true';
    END IF;
    condition := scd2_engine.ranges_sql((job.mapping).event_time, job.time_type, ranges);
    IF (job.mapping).is_cast THEN
        condition := condition || ' AND ' || scd2_engine.ranges_sql(updated_at.sql, updated_at.type, ranges, '3 days');
    END IF;
    RETURN '(' || condition || ')';
END $$;

-- The same, with the rows that have no time.
CREATE FUNCTION scd2_engine.time_or_null_sql(job scd2_engine.job, ranges tsmultirange) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format('(%s OR %s IS NULL)', scd2_engine.time_sql(job, ranges), (job.source).updated_at.sql);
END $$;

-- Compares an expression with an instant in UTC, by >= or <=.
CREATE FUNCTION scd2_engine.compare_sql(value scd2_engine.expression, comparison text, bound timestamp) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    bound := CASE comparison WHEN '>=' THEN scd2_engine.earliest_clock(bound, value.type)
                             ELSE scd2_engine.to_clock(bound, value.type) END;
    RETURN concat_ws(' ', value.sql, comparison, scd2_engine.instant_sql(bound, value.type));
END $$;

-- The same for loaded_at, for which updated_at stands in where it is NULL or not defined.
CREATE FUNCTION scd2_engine.loaded_sql(job scd2_engine.job, comparison text, bound timestamp) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    loaded_at scd2_engine.expression := (job.source).loaded_at;
    stand_in  text := scd2_engine.compare_sql((job.source).updated_at, comparison, bound);
BEGIN
    IF loaded_at.sql IS NULL THEN
        RETURN stand_in;
    END IF;
    RETURN format('(%s OR %s IS NULL AND %s)',
                  scd2_engine.compare_sql(loaded_at, comparison, bound), loaded_at.sql, stand_in);
END $$;

-- The min or max of updated_at in a FROM item, on the target's clock, or NULL. An index answers it at once.
CREATE FUNCTION scd2_engine.source_time(
    job scd2_engine.job, extreme text, item text, condition text DEFAULT 'true', OUT at timestamp
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE format('SELECT scd2_engine.instant(%s(%s)::%s) FROM %s WHERE %s',
                   extreme, (job.source).updated_at.sql, (job.form).start_type, item, condition) INTO at;
END $$;

-- A source's newest loaded_at that is not later than the clock, in UTC.
CREATE FUNCTION scd2_engine.newest_load(job scd2_engine.job, part int, OUT at timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    value scd2_engine.expression := CASE WHEN job.options ? 'loaded_at' THEN (job.source).loaded_at
                                         ELSE (job.source).updated_at END;
BEGIN
    EXECUTE format('SELECT scd2_engine.instant(max(%s)) FROM %s WHERE %s',
                   value.sql, (job.source).parts[part], scd2_engine.compare_sql(value, '<=', job.clock)) INTO at;
    at := coalesce(scd2_engine.to_utc(at, value.type), '-infinity');
END $$;

-- No source row may have a time from here on.
CREATE FUNCTION scd2_engine.far_future() RETURNS timestamp IMMUTABLE RETURN timestamp '10000-01-01';

-- Refuses a source row that meets a condition and whose time is NULL, infinite, in the far future, or not before
-- valid_to_current.
CREATE FUNCTION scd2_engine.refuse_times(job scd2_engine.job, condition text) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    far timestamp := scd2_engine.far_future();
BEGIN
    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT CASE WHEN isfinite(at) AND at >= {far} THEN scd2_engine.refuse_far_time({key_text}, at::text, $1)
                    WHEN isfinite(at) THEN scd2_engine.refuse_late({key_text}, at::text, {open_from}::{time_type}::text)
                    ELSE scd2_engine.refuse_untimed({key_text}, at::text, $1) END
        FROM (SELECT {keys|@source AS @}, {time} AS at
              FROM {source}
              WHERE {condition} AND {source_filter} AND ({time} {above} '-infinity' AND {time} < {limit}) IS NOT TRUE
              LIMIT 1) r$sql$,
        'key_text', (job.form).key_text, 'open_from', (job.form).open_from_sql, 'time_type', job.time_type::text,
        'time', (job.mapping).event_time, 'source', (job.source).item, 'condition', condition,
        'source_filter', (job.plan).source_filter, 'far', scd2_engine.instant_sql(far, job.time_type),
        'above', CASE job.strategy WHEN 'periods' THEN '>=' ELSE '>' END,
        'limit', scd2_engine.instant_sql(least(far, CASE WHEN NOT job.on_current THEN (job.form).open_from END),
                                         job.time_type))
    USING job.options ->> 'updated_at';
END $$;

-- The condition that a row's loaded_at is in the far future. No mark could reach it, so it would be new for ever.
CREATE FUNCTION scd2_engine.far_load_sql(job scd2_engine.job) RETURNS text STABLE
RETURN format('(%1$s >= %2$s AND isfinite(%1$s))', (job.source).loaded_at.sql,
              scd2_engine.instant_sql(scd2_engine.far_future(), (job.source).loaded_at.type));

-- Refuses such a row among those of "rows", which is a FROM and a WHERE.
CREATE FUNCTION scd2_engine.refuse_far_load(job scd2_engine.job, rows text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT scd2_engine.refuse_far_time({key_text}, at::text, $1, 'loaded_at')
        FROM (SELECT {keys|@source AS @}, {loaded_at} AS at {rows} AND {is_far} LIMIT 1) r$sql$,
        'key_text', (job.form).key_text, 'loaded_at', (job.source).loaded_at.sql, 'rows', rows,
        'is_far', scd2_engine.far_load_sql(job))
    USING job.options ->> 'loaded_at';
END $$;
