-- The SELECT for one key's version at an instant, or for no row. "item" is a FROM item with the target's rows. "wanted"
-- is SQL for the key's values in their sought_types, and "instant" is on the target's clock.
--
-- Only the last version to begin by then can be in force. dbt repeats a start for a revived key, hence the ties.
--
-- An index scan tests all of a key's entries on a page before it returns one, which for a key that changes often takes
-- longer than the descent. So the first probe looks back only a few buckets, which is far enough for such a key.
CREATE FUNCTION scd2_engine.version_at_sql(target regclass, item text, wanted text[], instant text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form     record := scd2.stored_form(target, 'source');
    stored   text[] := ARRAY(SELECT format('source.%I', name) FROM unnest(form.key) name);
    ordering text := scd2_engine.latest_first_sql(target, stored, form.valid_from);
    probes   text[] := scd2_engine.key_probes(target, stored, wanted, scd2_engine.sought_types(target));
    nearby   text := (SELECT CASE WHEN d.grain IN ('minute', 'hour') THEN '16 ' || d.grain ELSE '384 hours' END
                      FROM scd2.definitions d WHERE d.target = version_at_sql.target);
BEGIN
    probes := format(E'%s\n       AND %s OPERATOR(pg_catalog.>) (%s OPERATOR(pg_catalog.-) interval %L)',
                     probes[1], form.valid_from, instant, nearby) || probes;
    RETURN format(E'SELECT * FROM (%s\n) source\nWHERE %s\nLIMIT 1', (
        SELECT string_agg(format($q$
    (SELECT * FROM %1$s source
     WHERE %2$s
       AND %3$s OPERATOR(pg_catalog.<=) %4$s
       AND NOT (%5$s) AND (%6$s OPERATOR(pg_catalog.<=) %3$s) IS NOT TRUE
     ORDER BY %7$s FETCH FIRST ROW WITH TIES)$q$,
                                 item, probe, form.valid_from, instant, form.is_marker, form.valid_to, ordering),
                          E'\n    UNION ALL')
        FROM unnest(probes) probe),
        format(form.ends_after, instant));
END $$;

-- The same for dbt's point_in_time_join, as a LATERAL subquery, or NULL if a plain join is better. The values and the
-- instant are the user's SQL, which is kept where it cannot see the target's columns. Comparing a value with its cast
-- refuses a type that does not fit the key, and keeps 1.5 from finding 2.
CREATE FUNCTION scd2_engine.point_in_time_sql(target regclass, item text, key_values text[], instant text) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(E'SELECT scd2_found.*\nFROM (SELECT %s, %s AS instant\nWHERE %s OFFSET 0) scd2_wanted,\n'
                  || 'LATERAL (%s) scd2_found',
                  string_agg(format('%s AS key_%s', typed, k.n), ', '), instant,
                  string_agg(format('(%s = (%s)) IS NOT FALSE', typed, k.value), ' AND '),
                  scd2_engine.version_at_sql(target, item, array_agg('scd2_wanted.key_' || k.n ORDER BY k.n),
                                             'scd2_wanted.instant'))
    FROM unnest(key_values, scd2_engine.sought_types(target)) WITH ORDINALITY k (value, type, n),
         format('(%s)::%s', k.value, format_type(k.type, -1)) typed
    HAVING scd2_engine.may_probe(target)
$$;
