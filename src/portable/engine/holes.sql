-- The time after a run's start that it does not merge, and in which an earlier run may have folded an event.
CREATE FUNCTION scd2_engine.holes(job scd2_engine.job) RETURNS tsmultirange LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN job.strategy IN ('log', 'dumps') AND (job.options ?| '{check_cols,partial_cols}' OR (job.vars -> 'can_delete')::boolean)
                THEN scd2_engine.span(lower(job.ranges), job.horizon) - job.ranges ELSE '{}' END
$$;
