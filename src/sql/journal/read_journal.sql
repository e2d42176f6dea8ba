-- The query of scd2.journal.
CREATE FUNCTION scd2_engine.journal_sql(row_type regtype, after_run bigint, key_filter text, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = on AS $$
DECLARE
    target    regclass := scd2_engine.target_of(row_type);
    past      scd2_engine.past := scd2_engine.open_past(target);
    condition text := scd2_engine.key_condition(target, key_filter, path);
    image     text := format('ROW(%s)::%s', scd2_engine.column_list(target, '%1$I'),
                             scd2_engine.qualified_name(target));
    loads     text := '';
    load      bigint;
BEGIN
    after_run := coalesce(after_run, 0);
    IF past.relation IS NULL THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('target "%s" keeps no past, because it has no keep_past', scd2_engine.table_name(target)),
            format('To keep it from now on, call scd2.set_option(%L, ''keep_past'', ''forever'').', target));
    ELSIF after_run < past.after_run THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('keep_past has not kept all that was written to target "%s" after run %s',
                   scd2_engine.table_name(target), after_run),
            'Copy the whole target again, and go on from its latest run in scd2.runs.',
            format('Its journal has the runs after run %s.', past.after_run));
    END IF;
    PERFORM scd2_engine.require_triggers(past), scd2_engine.require_same_parts(past);

    -- A first load has no entries. It inserted all that the target had after it.
    FOR load IN EXECUTE format($sql$SELECT scd2_run FROM %s
                                    WHERE scd2_action = 'run' AND scd2_run > $1 AND scd2_facts ? 'loaded'$sql$,
                               past.relation) USING after_run
    LOOP
        loads := loads || format(' UNION ALL SELECT %s, 0, 3, %s, NULL FROM (%s) loaded',
                                 load, image, scd2_engine.past_rows_sql(past, load, condition));
    END LOOP;
    RETURN format($sql$
        WITH "scd2 net" AS (SELECT scd2_run AS run, scd2_change AS change, scd2_is_new AS is_new, %s AS image
                            FROM (%s) net)
        SELECT c.run, head.scd2_written_at, (ARRAY['delete', 'update', 'insert'])[c.step], c.version, c.stored
        FROM (SELECT run, change, CASE WHEN n.is_new IS NULL THEN 1 WHEN o.is_new IS NULL THEN 3 ELSE 2 END,
                     n.image, o.image
              FROM (SELECT * FROM "scd2 net" WHERE is_new) n
              FULL JOIN (SELECT * FROM "scd2 net" WHERE NOT is_new) o USING (run, change)
              %s) c (run, change, step, version, stored)
        JOIN %s head ON head.scd2_action = 'run' AND head.scd2_run = c.run AND head.scd2_run > %s
        ORDER BY c.run, c.step, c.change$sql$,
        image, scd2_engine.net_entries_sql(past, format('scd2_run > %s AND %s', after_run, condition)), loads,
        past.relation, after_run);
END $$;

CREATE FUNCTION scd2.journal(target anyelement, after_run bigint DEFAULT NULL, key_filter text DEFAULT NULL)
RETURNS TABLE (run_id bigint, written_at timestamptz, action text, version anyelement, stored anyelement)
LANGUAGE plpgsql STABLE SET enable_nestloop = off SET enable_mergejoin = off SET jit = off
SET extra_float_digits = 1 AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    RETURN QUERY EXECUTE scd2_engine.journal_sql(pg_catalog.pg_typeof(target), after_run, key_filter,
                                                 pg_catalog.current_setting('search_path'));
END $$;

COMMENT ON FUNCTION scd2.journal IS 'what the runs after a given one wrote to a target';
