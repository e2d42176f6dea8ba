-- The versions in force at the end of each bucket, read a batch of buckets at a time. It has no search_path of its
-- own, since key_filter is the caller's SQL. The planner cannot guess how many buckets a version spans, and would
-- compile even small queries.
CREATE FUNCTION scd2.states(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    grain text DEFAULT 'day',
    key_filter text DEFAULT NULL
) RETURNS TABLE (bucket_start timestamptz, version anyelement)
LANGUAGE plpgsql STABLE SET jit = off AS $$
-- The linter cannot see that a dynamic query fills the result.
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    plan    record := scd2_engine.plan_states(
        scd2_engine.target_of(pg_catalog.pg_typeof(target)), range_start, range_end, grain, key_filter,
        pg_catalog.current_setting('search_path'));
    buckets record;
BEGIN
    WHILE plan.starts OPERATOR(pg_catalog.<) plan.ends LOOP
        buckets := scd2_engine.first_buckets(plan.starts, plan.ends, plan.unit, plan.time_type, plan.time_zone);
        RETURN QUERY EXECUTE plan.query USING buckets.starts, buckets.ends, buckets.local_ends;
        plan.starts := buckets.reached;
    END LOOP;
END $$;

COMMENT ON FUNCTION scd2.states IS 'the versions in force at the end of each bucket of a range';
