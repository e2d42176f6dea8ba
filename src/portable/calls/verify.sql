CREATE FUNCTION scd2.verify(
    target regclass,
    against_source boolean DEFAULT false
) RETURNS TABLE (problem text, key jsonb, valid_from timestamptz, detail text)
LANGUAGE plpgsql STABLE ROWS 10 AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job   scd2_engine.job;
    shown text;
    error scd2_engine.error;
BEGIN
    job := scd2_engine.read_target(target);
    PERFORM scd2_engine.refuse_replay(job, 'against_source')
    WHERE against_source AND job.on_current AND job.strategy <> 'capture';
    PERFORM scd2_engine.lock_target(target, false);
    job := scd2_engine.read_form(job);
    shown := scd2_engine.render(job.slots, $sql$
        SELECT problem, (SELECT to_jsonb(k.*) FROM (SELECT {keys|p.@ AS @name}) k),
               scd2_engine.to_utc(scd2_engine.instant(at), pg_typeof(at)) AT TIME ZONE 'UTC', detail
        FROM scd2_problems p$sql$);

    RETURN QUERY EXECUTE scd2_engine.problems_sql(job) || shown;
    RETURN QUERY SELECT * FROM scd2_engine.wrong_links(target);
    IF against_source THEN
        RETURN QUERY EXECUTE scd2_engine.differences_sql(scd2_engine.begin_preview(target)) || shown;
    END IF;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
END $$;

COMMENT ON FUNCTION scd2.verify IS 'lists what is wrong with a history';
