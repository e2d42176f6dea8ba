LANGUAGE plpgsql
@include src/portable/install/settings.sql
AS $$
DECLARE
    job scd2_engine.job := scd2_engine.begin_run(scd2_engine.relation_of(pg_typeof(target)), false);
    sql text;
BEGIN
    PERFORM scd2_engine.refuse_replay(job, 'snapshot_range');
    -- A catch-up's range moves with each merge, and this result must not.
    job.ranges := scd2_engine.span(job.begin_at, 'infinity');
    job := scd2_engine.plan(job, range_start, range_end, prune, key_filter, NULL, false, false);
    job.vars := job.vars || '{"lists_all": true}';
    sql := scd2_engine.preview(job);
    PERFORM set_config('enable_nestloop', 'off', true);
    RETURN QUERY EXECUTE sql || scd2_engine.render(job, $sql$
        SELECT (version).* FROM scd2_shown c
        WHERE action <> 'delete' AND until >= {first} AND at < {last}
          AND EXISTS (SELECT FROM scd2_source_rows s WHERE merged AND {keys&ARRAY[s.@] = ARRAY[c.@] AND (s.@ IS NULL) = (c.@ IS NULL)})
        ORDER BY {keys}, at$sql$, jsonb_build_object('first', scd2_engine.instant_sql(lower(job.ranges), job.time_type),
                                                     'last', scd2_engine.instant_sql(upper(job.ranges), job.time_type)));
END $$;
