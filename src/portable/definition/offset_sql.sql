-- valid_to_offset as a fixed length, whatever the time zone.
CREATE FUNCTION scd2_engine.offset_sql(job scd2_engine.job) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('''%s seconds''::pg_catalog.interval', trim_scale(extract(epoch FROM coalesce((job.options ->> 'valid_to_offset')::interval, '0'))))
$$;
