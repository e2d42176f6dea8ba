-- Compares a value with an instant in UTC, by >= or <=. Without a value it is loaded_at, for which updated_at stands in where it is NULL.
CREATE FUNCTION scd2_engine.loaded_sql(job scd2_engine.job, comparison text, bound timestamp, value scd2_engine.expression DEFAULT NULL) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF value.sql IS NOT NULL THEN
        RETURN concat_ws(' ', value.sql, comparison, scd2_engine.instant_sql(
            CASE comparison WHEN '>=' THEN scd2_engine.earliest_clock(bound, value.type) ELSE scd2_engine.to_clock(bound, value.type) END, value.type));
    ELSIF (job.loaded_at).sql IS NULL THEN
        RETURN scd2_engine.loaded_sql(job, comparison, bound, job.updated_at);
    END IF;
    RETURN format('(%s OR %s IS NULL AND %s)', scd2_engine.loaded_sql(job, comparison, bound, job.loaded_at), (job.loaded_at).sql,
                  scd2_engine.loaded_sql(job, comparison, bound, job.updated_at));
END $$;
