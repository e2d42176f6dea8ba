-- Checks the arguments of scd2.states, and gives its range and query. The query takes the arrays of
-- scd2_engine.first_buckets. It finds each version's buckets by binary search, where a join would compare every
-- version with every bucket.
CREATE FUNCTION scd2_engine.plan_states(
    target regclass, range_start scd2.instant, range_end scd2.instant, grain text, key_filter text, path text,
    OUT starts timestamptz, OUT ends timestamptz, OUT unit text, OUT time_type regtype, OUT time_zone text,
    OUT query text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form  scd2_engine.reading_form := scd2_engine.form_of(target);
    edges text := CASE form.time_type WHEN 'timestamptz'::regtype THEN '$2' ELSE '$3' END;
BEGIN
    time_type := form.time_type;
    time_zone := form.time_zone;
    starts := (scd2_engine.read_bound(range_start, time_type, time_zone)).at;
    ends := (scd2_engine.read_bound(range_end, time_type, time_zone)).at;
    IF (isfinite(starts) AND isfinite(ends)) IS NOT TRUE THEN
        RAISE EXCEPTION '% is missing or infinite', CASE WHEN isfinite(starts) THEN 'range_end' ELSE 'range_start' END
            USING ERRCODE = 'invalid_parameter_value', DETAIL = 'An open version is in force in every later bucket.',
                  HINT = 'Give both bounds, such as ''2025-01-01'' and ''2026-01-01''.';
    END IF;
    PERFORM scd2_engine.check_range(starts, ends);
    unit := scd2_engine.choose('grain', coalesce(grain, 'day'), '{minute,hour,day,week,month,quarter,year}'::text[]);

    query := format($q$
        SELECT $1[pg_catalog.generate_series(
                   pg_catalog.width_bucket(%1$s, %3$s) OPERATOR(pg_catalog.+) 1,
                   coalesce(pg_catalog.width_bucket(%2$s, %3$s), pg_catalog.cardinality($1)))],
               ROW(source.*)::%4$s
        %5$s
          AND %6$s
          AND %1$s OPERATOR(pg_catalog.<) %3$s[pg_catalog.cardinality($1)]
          AND (%7$s)$q$,
        form.valid_from, form.valid_to, edges, scd2_engine.qualified_name(target),
        scd2_engine.versions_sql(target, form), scd2_engine.key_condition(target, key_filter, path),
        format(form.ends_after, scd2_engine.just_before_sql(edges || '[1]', time_type)));
END $$;
