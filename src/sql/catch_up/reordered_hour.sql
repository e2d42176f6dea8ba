-- Refuses a run that would put a key's rows in another order, since valid_from has no zone and their times have one.
-- scd2.define begins no such history, but one may be from an earlier release, or its source may have changed type.
-- Returns the state's member "settled", in which force notes that the order of the local clock is meant.
--
-- A stored version counts too, since the source may have lost its row. Unless the target holds updated_at, it is
-- taken to be of the hour's first pass.
CREATE FUNCTION scd2_engine.vet_repeated_hour(
    target regclass, options jsonb, reading jsonb, ranges tsmultirange, INOUT settled jsonb, force boolean
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- No clock has gone back by more than three hours.
    is_near CONSTANT text := 'extract(timezone FROM %1$s - interval ''3 hours'') '
                             '> extract(timezone FROM %1$s + interval ''3 hours'')';
    form    record;
    stored  text := '';
    row_key text;
    row_at  text;
BEGIN
    IF settled ? 'repeated_hour' OR isempty(ranges)
       OR upper(ranges) < lower(ranges) + interval '1 week'
          AND extract(timezone FROM (lower(ranges) - interval '1 day')::timestamptz)
              <= extract(timezone FROM (upper(ranges) + interval '1 day')::timestamptz) THEN
        RETURN;
    END IF;
    form := scd2.stored_form(target);
    IF options ->> 'strategy' = 'log' THEN
        stored := format($q$
            UNION ALL
            SELECT %1$s, %2$s, false, false FROM %3$s
            WHERE %4$s >= (SELECT min(at)::timestamp - interval '3 hours' FROM near)
              AND %4$s <= (SELECT max(at)::timestamp + interval '3 hours' FROM near) AND NOT (%5$s)$q$,
            scd2_engine.name_list(form.key),
            coalesce((SELECT quote_ident(attname) FROM pg_attribute
                      WHERE attrelid = target AND quote_ident(attname) = options ->> 'updated_at'
                        AND atttypid = 'timestamptz'::regtype),
                     format('scd2_engine.to_utc(%s) AT TIME ZONE ''UTC''', form.valid_from)),
            scd2_engine.qualified(target), form.valid_from, form.is_marker);
    END IF;
    EXECUTE format($q$
        WITH near (%1$s, at, is_merged) AS MATERIALIZED (
            SELECT %2$s, %3$s, %4$s FROM %5$s WHERE %6$s AND %7$s AND %8$s
        ), events AS (
            SELECT *, bool_or(is_source) OVER (PARTITION BY %1$s, at::timestamp) AS has_row
            FROM (SELECT *, true AS is_source FROM near WHERE (SELECT bool_or(is_merged) FROM near) %9$s) sides
        )
        SELECT (SELECT %10$s FROM (SELECT %1$s) key (%2$s)) AS key, at::text
        FROM (SELECT *, max(at::timestamp) OVER earlier AS latest, bool_or(is_merged) OVER earlier AS meets_run
              FROM events WHERE is_source OR NOT has_row
              WINDOW earlier AS (PARTITION BY %1$s ORDER BY at
                                 RANGE BETWEEN interval '3 hours' PRECEDING AND CURRENT ROW)) ordered
        WHERE at::timestamp < latest AND meets_run ORDER BY ordered.at, 1 LIMIT 1$q$,
        scd2_engine.each_column_sql(form.key, 'k%s'), scd2_engine.name_list(form.key), reading ->> 'exact_at',
        reading ->> 'is_merged', reading ->> 'source', reading ->> 'is_picked',
        scd2_engine.ranges_sql(reading ->> 'exact_at', 'timestamptz',
                               scd2_engine.span(lower(ranges), upper(ranges)), slack => '1 day'),
        format(is_near, reading ->> 'exact_at'), stored, scd2_engine.key_text_sql(form.key))
    INTO row_key, row_at;

    IF row_key IS NOT NULL AND force THEN
        settled := coalesce(settled, '{}') || '{"repeated_hour": "the order of the local clock"}';
    ELSIF row_key IS NOT NULL THEN
        PERFORM scd2_engine.fail('datatype_mismatch',
            format('the row of key %s at %s would come before an earlier one in target "%s"', row_key, row_at,
                   scd2_engine.table_name(target)),
            'Give the bookkeeping columns the type timestamptz. To go by the local clock from now on, pass '
            'force => true once.',
            'The bookkeeping columns have no zone, and the clocks went back between the two rows.');
    END IF;
END $$;
