LANGUAGE plpgsql
@include src/portable/install/settings.sql
AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job scd2_engine.job := scd2_engine.plan(scd2_engine.begin_run(scd2_engine.relation_of(pg_typeof(target)), false),
                                            range_start, range_end, prune, key_filter, as_of, false, false);
BEGIN
    RETURN QUERY EXECUTE scd2_engine.preview(job) || scd2_engine.render(job,
        'SELECT action, version, stored FROM scd2_shown ORDER BY {keys}, kind = ''replace'', coalesce(old_at, at), action');
END $$;
