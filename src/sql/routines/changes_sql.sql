-- One scan finds the versions that begin or end in the range, and a window pairs them, so NULL
-- keys cost nothing extra. A version that began before the range is there only as an old one.
CREATE FUNCTION scd2.changes_sql(target regclass, range_start scd2.instant, range_end scd2.instant,
                                 key_filter text, net boolean, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form      record := scd2.stored_form(target, 'source');
    lower     record := scd2.read_bound(range_start, form.time_type, form.time_zone);
    upper     record := scd2.read_bound(range_end, form.time_type, form.time_zone);
    in_range  text := '%1$s IS NOT NULL';
    condition text := scd2.key_condition(target, key_filter, path);
    versions  text;
    events    text;
    changed   text;
BEGIN
    PERFORM scd2.check_range(lower.at, upper.at);
    IF lower.at IS NOT NULL THEN
        in_range := '%1$s OPERATOR(pg_catalog.>=) ' || lower.on_clock;
        -- Implied by the rest, but this form prunes partitions.
        condition := format('%s AND (%s)', condition,
                            format(form.ends_after, format($q$(%s OPERATOR(pg_catalog.-) interval '1 us')$q$, lower.on_clock)));
    END IF;
    IF upper.at IS NOT NULL THEN
        in_range := in_range || ' AND %1$s OPERATOR(pg_catalog.<) ' || upper.on_clock;
        condition := format('%s AND %s OPERATOR(pg_catalog.<) %s', condition, form.valid_from, upper.on_clock);
    END IF;

    versions := format(
        'SELECT source.*::%s AS version, %s AS starts, %s AS ends, %s %s AND %s AND (%s OR %s)
         WINDOW w AS (PARTITION BY %s ORDER BY %s ROWS UNBOUNDED PRECEDING)',
        scd2.qualified_name(target), form.event_at, form.valid_to,
        format(CASE WHEN net THEN 'pg_catalog.first_value(source.*::%1$s) OVER w AS earlier,
                                   pg_catalog.first_value(%4$s) OVER w AS earlier_starts'
                    ELSE 'pg_catalog.lag(source.*::%1$s) OVER w AS earlier,
                          pg_catalog.lag(%3$s) OVER w OPERATOR(pg_catalog.=) %2$s AS follows' END
               || ', pg_catalog.lead(%2$s) OVER w AS next_starts',
               scd2.qualified_name(target), form.valid_from, form.valid_to, form.event_at),
        scd2.versions_sql(target), condition,
        format(in_range, format('(%s)', form.event_at)), format(in_range, format('(%s)', form.valid_to)),
        (SELECT string_agg(format('source.%I', k), ', ') FROM unnest(form.key) k), form.valid_from);

    SELECT format('pg_catalog.array_remove(ARRAY[%s]::pg_catalog.text[], NULL)',
                  string_agg(format('CASE WHEN %s THEN %L END',
                                    scd2.differs_sql(format('(earlier).%I', a.attname), format('(version).%I', a.attname), a.atttypid),
                                    a.attname),
                             ', ' ORDER BY a.attnum))
    INTO changed FROM pg_attribute a WHERE a.attrelid = target AND a.attname = ANY (form.tracked);

    IF net THEN
        -- A key's last row speaks for it.
        events := $q$
            SELECT CASE WHEN is_gone THEN 'delete' WHEN is_new THEN 'insert' ELSE 'update' END,
                   CASE WHEN is_gone THEN %4$s ELSE %3$s END,
                   CASE WHEN NOT (is_new OR is_gone) THEN %2$s END,
                   CASE WHEN NOT is_new THEN earlier END, CASE WHEN NOT is_gone THEN version END
            FROM (%1$s) versions, LATERAL (SELECT %7$s, (%6$s) IS TRUE) key (is_new, is_gone)
            WHERE next_starts IS NULL
              AND CASE WHEN is_new THEN NOT is_gone WHEN is_gone THEN true
                       ELSE pg_catalog.cardinality(%2$s) OPERATOR(pg_catalog.>) 0 END$q$;
    ELSE
        -- A row gives its start, its end if nothing follows, or both.
        events := $q$
            SELECT CASE WHEN is_end THEN 'delete' WHEN follows THEN 'update' ELSE 'insert' END,
                   CASE WHEN is_end THEN %4$s ELSE %3$s END,
                   CASE WHEN follows AND NOT is_end THEN %2$s END,
                   CASE WHEN is_end THEN version WHEN follows THEN earlier END, CASE WHEN NOT is_end THEN version END
            FROM (SELECT *, pg_catalog.unnest(
                                CASE WHEN %6$s AND (next_starts OPERATOR(pg_catalog.=) ends) IS NOT TRUE
                                     THEN CASE WHEN %5$s THEN '{f,t}' ELSE '{t}'::boolean[] END
                                     WHEN %5$s THEN '{f}' END) AS is_end
                  FROM (%1$s) versions) events$q$;
    END IF;
    RETURN format(events, versions, changed,
                  scd2.timestamptz_sql('starts', form.time_type, form.time_zone),
                  scd2.timestamptz_sql('ends', form.time_type, form.time_zone),
                  format(in_range, 'starts'), format(in_range, 'ends'), format(in_range, 'earlier_starts'));
END $$;

COMMENT ON FUNCTION scd2.changes_sql IS 'internal: the query of scd2.changes';
