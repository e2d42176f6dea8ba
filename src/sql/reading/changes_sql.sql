-- The query of scd2.changes. The versions that end in the range are joined to those that begin in it: at the same
-- instant, or for net changes the first of the one to the last of the other.
CREATE FUNCTION scd2_engine.changes_sql(
    target regclass, range_start scd2.instant, range_end scd2.instant, key_filter text, net boolean, path text
) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form        scd2_engine.reading_form := scd2_engine.form_of(target);
    lower       record := scd2_engine.read_bound(range_start, form.time_type, form.time_zone);
    upper       record := scd2_engine.read_bound(range_end, form.time_type, form.time_zone);
    picked      text := scd2_engine.key_condition(target, key_filter, path);
    -- Conditions on a version, in forms that use indexes and prune partitions.
    began_since text := 'true';
    ended_since text := 'true';
    began_by    text := 'true';
    lasts       text := form.is_open;
    has_ended   text;
    has_begun   text;
    key_names   text;
    same_key    text;
    columns     text;
    changed     text;
    differs     text;
    ended       text;
    began       text;
    changed_at  text;
    pairing     text;
BEGIN
    PERFORM scd2_engine.check_range(lower.at, upper.at);
    IF lower.at IS NOT NULL THEN
        began_since := format('%s OPERATOR(pg_catalog.>=) %s', form.event_at, lower.on_clock);
        ended_since := format(form.ends_after, scd2_engine.just_before_sql(lower.on_clock, form.time_type));
    END IF;
    IF upper.at IS NOT NULL THEN
        began_by := format('%s OPERATOR(pg_catalog.<) %s', form.event_at, upper.on_clock);
        lasts := format(form.ends_after, scd2_engine.just_before_sql(upper.on_clock, form.time_type));
    END IF;

    SELECT string_agg(name, ', '),
           string_agg(scd2_engine.same_key_sql('old.' || name, 'new.' || name, a.atttypid), ' AND ')
    INTO key_names, same_key
    FROM pg_attribute a, concat('column_', a.attnum) name
    WHERE a.attrelid = target AND a.attname = ANY (form.key);

    -- Concatenation skips a NULL, so it builds no array where just one column differs.
    SELECT string_agg(format('CASE WHEN %s THEN %L::pg_catalog.text[] END', test, ARRAY[a.attname]),
                      ' OPERATOR(pg_catalog.||) ' ORDER BY a.attnum),
           string_agg(test, ' OR ')
    INTO changed, differs
    FROM pg_attribute a, scd2_engine.differs_sql('old.column_' || a.attnum, 'new.column_' || a.attnum, a.atttypid) test
    WHERE a.attrelid = target AND a.attname = ANY (form.tracked);

    SELECT format('%s, ROW(source.*)::%s AS version, %s AS at',
                  string_agg(format('source.%I AS column_%s', a.attname, a.attnum), ', '),
                  scd2_engine.qualified_name(target), form.event_at)
    INTO columns
    FROM pg_attribute a
    WHERE a.attrelid = target AND a.attname = ANY (form.key || form.tracked);

    has_ended := format('NOT (%s) AND (%s) AND %s', lasts, ended_since, picked);
    has_begun := format('%s AND %s AND (%s) AND %s',
                        began_since, began_by, CASE WHEN net THEN lasts ELSE ended_since END, picked);
    ended := format('SELECT %s, (%s)::%s AS ends %s',
                    columns, form.valid_to, form.time_type, scd2_engine.versions_sql(target, form, has_ended));
    began := format('SELECT %s, %s AS starts %s',
                    columns, form.valid_from, scd2_engine.versions_sql(target, form, has_begun));
    IF net THEN
        -- A key that is gone may have had further versions, and is dated at the end of its last.
        ended := format($q$
            SELECT *
            FROM (SELECT *, pg_catalog.max(ends) OVER (PARTITION BY %s) AS last_ends FROM (%s) ended) ended
            WHERE %s$q$,
            key_names, ended, coalesce('at OPERATOR(pg_catalog.<) ' || lower.on_clock, 'false'));
        changed_at := 'coalesce(new.at, old.last_ends)';
        pairing := format('WHERE old.ends IS NULL OR new.starts IS NULL OR %s', coalesce(differs, 'false'));
    ELSE
        changed_at := 'coalesce(new.at, old.ends)';
        pairing := 'AND old.ends OPERATOR(pg_catalog.=) new.starts';
    END IF;

    RETURN format($q$
        SELECT CASE WHEN old.ends IS NULL THEN 'insert' WHEN new.starts IS NULL THEN 'delete' ELSE 'update' END,
               %s,
               CASE WHEN old.ends IS NOT NULL AND new.starts IS NOT NULL THEN coalesce(%s, '{}'::pg_catalog.text[]) END,
               old.version,
               new.version
        FROM (%s) old
        FULL JOIN (%s) new ON %s %s$q$,
        scd2_engine.timestamptz_sql(changed_at, form.time_type, form.time_zone),
        coalesce(changed, 'NULL'), ended, began, same_key, pairing);
END $$;
