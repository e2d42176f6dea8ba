-- A query for the instants at which each source has rows in some ranges, with the scopes that they have there.
CREATE FUNCTION scd2_engine.deliveries_sql(job scd2_engine.job, ranges tsmultirange) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT string_agg(format('SELECT DISTINCT %s::bigint AS part, %s::%s AS at%s FROM %s WHERE %s AND isfinite%s', i, job.vars ->> 'time', job.vars ->> 'clock',
                                     scd2_engine.render(job, '{scope:, @source AS @}'), part, scd2_engine.time_sql(job, ranges), (job.updated_at).sql), ' UNION ALL ')
            FROM unnest(job.parts) WITH ORDINALITY p (part, i));
END $$;
