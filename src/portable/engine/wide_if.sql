-- The condition on a narrow statement's changes under which a wide one must take its place. Most runs
-- change nothing before the horizon, and so read nothing outside their ranges. NULL means always.
CREATE FUNCTION scd2_engine.wide_if(job scd2_engine.job) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN job.strategy NOT IN ('log', 'dumps') THEN 'false'
                -- A prune must look as far the first time as it will when it is repeated.
                WHEN job.prune AND job.overwritten || job.updated || job.partial <> '{}'
                     AND (lower(job.ranges) < job.horizon OR lower(job.ranges) > scd2_engine.recalled_from(job)) THEN NULL
                WHEN (lower(job.ranges) < job.horizon) IS NOT TRUE THEN 'false'
                WHEN scd2_engine.holes(job) <> '{}' THEN 'kind <> ''keep'''
                WHEN job.overwritten || job.updated <> '{}' AND lower(job.ranges) > scd2_engine.recalled_from(job) THEN
                    format('kind = ''delete'' OR until <> old_until AND least(until, old_until) < %1$s OR gone AND at < %1$s AND kind <> ''keep''',
                           scd2_engine.instant_sql(job.horizon, job.time_type))
                ELSE 'false' END
$$;
