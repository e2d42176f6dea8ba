CREATE FUNCTION scd2.snapshot_range(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT NULL,
    key_filter text DEFAULT NULL
) RETURNS SETOF anyelement
LANGUAGE plpgsql STABLE AS $$
DECLARE
    job   scd2_engine.job;
    shown tsmultirange;
    sql   text;
    error scd2_engine.error;
BEGIN
    job := scd2_engine.begin_preview(scd2_engine.target_of(pg_typeof(target)));
    PERFORM scd2_engine.refuse_replay(job, 'snapshot_range');
    -- Without bounds it is no catch-up, whose range moves with each merge: this result must not.
    job := scd2_engine.plan_run(job, range_start, range_end, prune, key_filter,
        batch => scd2_engine.span(job.begin_at, 'infinity'));
    job.plan.lists_all := true;
    shown := (job.plan).ranges;
    sql := scd2_engine.preview(job);

    PERFORM set_config('enable_nestloop', 'off', true);
    RETURN QUERY EXECUTE sql || scd2_engine.render(job.slots, $sql$
        SELECT (version).*
        FROM scd2_shown c
        WHERE action <> 'delete' AND until >= {first} AND at < {last}
          AND EXISTS (SELECT FROM scd2_source_rows s
                      WHERE {is_shown} AND {keys&ARRAY[s.@] = ARRAY[c.@] AND (s.@ IS NULL) = (c.@ IS NULL)})
        ORDER BY {keys}, at$sql$,
        'is_shown', scd2_engine.ranges_sql('s.at', job.time_type, shown),
        'first', scd2_engine.instant_sql(lower(shown), job.time_type),
        'last', scd2_engine.instant_sql(upper(shown), job.time_type));
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
END $$;

COMMENT ON FUNCTION scd2.snapshot_range IS 'the versions of a range, as they stand after merging it';
