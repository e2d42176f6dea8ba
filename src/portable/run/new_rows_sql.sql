-- The condition for the rows in some ranges that are new by a mark, those without a time included.
CREATE FUNCTION scd2_engine.new_rows_sql(job scd2_engine.job, mark timestamp, ranges tsmultirange) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat(format('(%s OR %s IS NULL)', scd2_engine.time_sql(job, ranges), (job.updated_at).sql), CASE WHEN isfinite(mark) THEN
        ' AND ' || scd2_engine.loaded_sql(job, '>=', (mark AT TIME ZONE 'UTC' - coalesce(job.options ->> 'lookback', '1 day')::interval) AT TIME ZONE 'UTC') END)
$$;
