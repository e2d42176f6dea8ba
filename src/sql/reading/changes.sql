-- The changes in a range, as changes_sql finds them. It has no search_path of its own, since key_filter is the
-- caller's SQL. The planner has no statistics for the join of scd2_engine.changes_sql, and would sort and compile for
-- far too many rows.
CREATE FUNCTION scd2.changes(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    key_filter text DEFAULT NULL,
    net boolean DEFAULT false
) RETURNS TABLE (action text, changed_at timestamptz, changed text[], old_version anyelement, new_version anyelement)
LANGUAGE plpgsql STABLE SET jit = off SET enable_mergejoin = off AS $$
-- The linter cannot see that a dynamic query fills the result.
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    RETURN QUERY EXECUTE scd2_engine.changes_sql(
        scd2_engine.target_of(pg_catalog.pg_typeof(target)), range_start, range_end, key_filter, net,
        pg_catalog.current_setting('search_path'));
END $$;

COMMENT ON FUNCTION scd2.changes IS 'the inserts, updates and deletes that a history holds in a range';
