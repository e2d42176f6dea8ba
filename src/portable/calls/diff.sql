CREATE FUNCTION scd2.diff(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL
) RETURNS TABLE (action text, version anyelement, stored anyelement)
LANGUAGE plpgsql STABLE AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job   scd2_engine.job;
    error scd2_engine.error;
BEGIN
    job := scd2_engine.begin_preview(scd2_engine.target_of(pg_typeof(target)));
    job := scd2_engine.plan_run(job, range_start, range_end, prune, key_filter, as_of);
    RETURN QUERY EXECUTE scd2_engine.preview(job) || scd2_engine.render(job.slots, $sql$
        SELECT action, version, stored
        FROM scd2_shown
        ORDER BY {keys}, kind = 'replace', coalesce(old_at, at), action$sql$);
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
END $$;

COMMENT ON FUNCTION scd2.diff IS 'what scd2.merge would write';
