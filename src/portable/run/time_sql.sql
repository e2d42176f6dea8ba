-- The condition for source rows in some ranges. No index serves a cast, so the original value gets bounds too.
CREATE FUNCTION scd2_engine.time_sql(job scd2_engine.job, ranges tsmultirange) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN job.strategy NOT IN ('log', 'dumps') THEN 'true'
                ELSE format('(%s%s)', scd2_engine.ranges_sql(job.vars ->> 'time', job.time_type, ranges), CASE WHEN (job.vars -> 'is_cast')::boolean
                            THEN ' AND ' || scd2_engine.ranges_sql((job.updated_at).sql, (job.updated_at).type, ranges, '3 days') END) END
$$;
