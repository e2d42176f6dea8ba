CREATE FUNCTION scd2.diff(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL
) RETURNS TABLE (action text, version anyelement, stored anyelement)
LANGUAGE plpgsql STABLE AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job scd2_engine.job := scd2_engine.plan(scd2_engine.begin_preview(scd2_engine.relation_of(pg_typeof(target))),
                                            range_start, range_end, prune, key_filter, as_of, false, false);
BEGIN
    RETURN QUERY EXECUTE scd2_engine.preview(job) || scd2_engine.render(job,
        'SELECT action, version, stored FROM scd2_shown ORDER BY {keys}, kind = ''replace'', coalesce(old_at, at), action');
END $$;

COMMENT ON FUNCTION scd2.diff IS 'what scd2.merge would write';
