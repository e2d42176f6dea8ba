-- One history as a timeline reads it. A history's versions as a subquery, with the columns "key 1" and so on, "stored
-- from" (as the index has it), "piece from", "piece to" (infinity when open), and those in "carried". "as_alias" gives
-- these their own names back.
--
-- It carries only the columns that the user's SQL may mean, because a view would keep the others
-- from being dropped or widened. Their names have a space, lest that SQL find them by accident.
CREATE FUNCTION scd2_engine.timeline_history(
    target regclass, alias text, place int, user_sql text, is_local boolean,
    OUT query text, OUT carried text[], OUT as_alias text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form    scd2_engine.reading_form := scd2.stored_form(target, 'source');
    clock   regtype := CASE WHEN is_local THEN 'timestamptz' ELSE form.time_type END;
    -- A star, or the alias as a whole row.
    all_of  text := format(E'(^|,)\\s*\\*|%s(?!"?\\s*\\.\\s*[^\\s*])', scd2_engine.word_pattern(alias));
    outputs text;
BEGIN
    SELECT coalesce(array_agg(inner_name ORDER BY a.attnum), '{}'),
           string_agg(format(', source.%I AS %s', a.attname, inner_name), '' ORDER BY a.attnum),
           format(' CROSS JOIN LATERAL (SELECT %s) %I',
                  string_agg(format('%s AS %I', inner_name, a.attname), ', ' ORDER BY a.attnum), alias)
    INTO carried, outputs, as_alias
    FROM pg_attribute a, format('"column %s.%s"', place, a.attnum) inner_name
    WHERE a.attrelid = target AND a.attnum > 0 AND NOT a.attisdropped
      AND (user_sql ~* all_of OR user_sql ~* scd2_engine.word_pattern(a.attname));

    query := format(
        $q$SELECT %s, %s AS "stored from", %s AS "piece from", coalesce(%s, 'infinity') AS "piece to"%s %s$q$,
        (SELECT string_agg(format('source.%I AS "key %s"', k, n), ', ')
         FROM unnest(form.key) WITH ORDINALITY key (k, n)),
        form.valid_from, scd2_engine.timestamptz_sql(form.valid_from, clock, form.time_zone),
        scd2_engine.timestamptz_sql(form.valid_to, clock, form.time_zone), outputs,
        scd2_engine.versions_sql(target, form));
END $$;
