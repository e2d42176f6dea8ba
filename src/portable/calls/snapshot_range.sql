CREATE FUNCTION scd2.snapshot_range(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL
) RETURNS SETOF anyelement
LANGUAGE plpgsql STABLE AS $$
DECLARE
    job   scd2_engine.job := scd2_engine.begin_preview(scd2_engine.relation_of(pg_typeof(target)));
    shown tsmultirange;
    sql   text;
BEGIN
    PERFORM scd2_engine.refuse_replay(job, 'snapshot_range');
    -- A catch-up's range moves with each merge, and this result must not.
    shown := CASE WHEN num_nonnulls(range_start, range_end) > 0 THEN scd2_engine.read_bounds(job, range_start, range_end) ELSE scd2_engine.span(job.begin_at, 'infinity') END;
    job.ranges := shown;
    job := scd2_engine.plan(job, range_start, range_end, prune, key_filter, NULL, false, false);
    job.vars := job.vars || '{"lists_all": true}';
    sql := scd2_engine.preview(job);
    PERFORM set_config('enable_nestloop', 'off', true);
    RETURN QUERY EXECUTE sql || scd2_engine.render(job, $sql$
        SELECT (version).* FROM scd2_shown c
        WHERE action <> 'delete' AND until >= {first} AND at < {last}
          AND EXISTS (SELECT FROM scd2_source_rows s WHERE {is_shown} AND {keys&ARRAY[s.@] = ARRAY[c.@] AND (s.@ IS NULL) = (c.@ IS NULL)})
        ORDER BY {keys}, at$sql$, jsonb_build_object('is_shown', scd2_engine.ranges_sql('s.at', job.time_type, shown),
                                                     'first', scd2_engine.instant_sql(lower(shown), job.time_type),
                                                     'last', scd2_engine.instant_sql(upper(shown), job.time_type)));
END $$;

COMMENT ON FUNCTION scd2.snapshot_range IS 'the versions of a range, as they stand after merging it';
