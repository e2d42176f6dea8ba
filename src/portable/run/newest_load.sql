-- A source's newest loaded_at that is not later than the clock, in UTC.
CREATE FUNCTION scd2_engine.newest_load(job scd2_engine.job, part int, OUT at timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    value scd2_engine.expression := CASE WHEN job.options ? 'loaded_at' THEN job.loaded_at ELSE job.updated_at END;
BEGIN
    EXECUTE format('SELECT scd2_engine.instant(max(%s)) FROM %s WHERE %s', value.sql, job.parts[part], scd2_engine.loaded_sql(job, '<=', job.clock, value)) INTO at;
    at := coalesce(scd2_engine.to_utc(at, value.type), '-infinity');
END $$;
