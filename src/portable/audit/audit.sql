-- scd2.audit: a merge that is checked, and taken back if it fails.

-- Opens and plans the run. What fails here is a wrong call, and no finding.
CREATE FUNCTION scd2_engine.begin_audit(
    target regclass, range_start text, range_end text, prune boolean, key_filter text, as_of text,
    full_refresh boolean, force boolean, OUT job scd2_engine.job
) LANGUAGE plpgsql AS $$
DECLARE
    error scd2_engine.error;
BEGIN
    job := scd2_engine.begin_run(target, writes => true);
    PERFORM scd2_engine.refuse_replay(job, 'scd2.audit') WHERE job.strategy = 'capture';
    job := scd2_engine.plan_run(job, range_start, range_end, prune, key_filter, as_of, full_refresh, force);
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
END $$;

-- What is wrong after the merge, in sentences, or NULL. The checks run under the caller's settings.
CREATE FUNCTION scd2_engine.examine(target regclass, checks text[], OUT findings text) LANGUAGE plpgsql AS $$
DECLARE
    damage record := scd2_engine.count_problems(target);
    query  record;
    total  bigint;
BEGIN
    IF damage.problems > 0 THEN
        findings := format('Problems that scd2.verify finds: %s. %s', damage.problems, damage.example);
    END IF;
    FOR query IN SELECT coalesce(c, '') AS sql, number FROM unnest(checks) WITH ORDINALITY listed (c, number) LOOP
        EXECUTE 'SELECT pg_catalog.count(*) FROM ' || scd2_engine.query_item(query.sql, 'check ' || query.number)
        INTO total;
        IF total > 0 THEN
            findings := concat_ws(E'\n', findings, format('Rows that check %s returns: %s. It is: %s',
                                                          query.number, total, scd2_engine.bare_query(query.sql)));
        END IF;
    END LOOP;
END $$;

-- An error that says nothing about the data, such as a cancel or a deadlock, is no finding.
CREATE FUNCTION scd2_engine.is_refusal(code text) RETURNS boolean IMMUTABLE
RETURN left(code, 2) IN ('21', '22', '23', '2B', 'P0') OR code IN ('55000', '42804', '42703');
