-- The time that a backfill is to merge. These work in the definition's time zone, on the target's clock.

-- The source's oldest and newest row in some time, or NULLs. An index answers that at once.
CREATE FUNCTION scd2_engine.rows_between(scope scd2_engine.backfill_scope, starts timestamp, ends timestamp,
                                         OUT oldest timestamp, OUT newest timestamp)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    span  tsmultirange := scd2_engine.span(starts, ends);
    -- No index serves a cast, so the original value gets bounds too.
    tests text := concat_ws(' AND ', scd2_engine.ranges_sql(scope.time, scope.time_type, span),
                            scd2_engine.ranges_sql(scope.updated_at, scope.updated_at_type, span, '3 days'),
                            format('isfinite(%s)', scope.updated_at));
    query text;
BEGIN
    SELECT format('SELECT min(oldest)%1$s, max(newest)%1$s FROM (%2$s) parts',
                  CASE scope.time_type WHEN 'timestamptz'::regtype THEN ' AT TIME ZONE ''UTC''' END,
                  string_agg(format('SELECT min(%1$s) AS oldest, max(%1$s) AS newest FROM %2$s WHERE %3$s',
                                    scope.time, part, tests), ' UNION ALL '))
    INTO query FROM unnest(scope.parts) part;
    PERFORM set_config('search_path', scope.search_path, true);
    EXECUTE query INTO oldest, newest;
END $$;

-- The bounds, with the source's oldest and newest row for those that were left out.
CREATE FUNCTION scd2_engine.time_to_fill(scope scd2_engine.backfill_scope) RETURNS tsmultirange
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    bounds tsmultirange := scd2_engine.ranges_of(scope.bounds);
    rows   record;
BEGIN
    IF bounds = '{}' OR isfinite(lower(bounds)) AND isfinite(upper(bounds)) THEN
        RETURN bounds;
    END IF;
    rows := scd2_engine.rows_between(scope, lower(bounds), upper(bounds));
    IF rows.oldest IS NULL THEN
        RETURN '{}'::tsmultirange;
    END IF;
    RETURN scd2_engine.whole_buckets(
        CASE WHEN scope.has_start AND isfinite(lower(bounds)) THEN lower(bounds) ELSE rows.oldest END,
        coalesce(nullif(upper(bounds), 'infinity'), rows.newest + interval '1 us'), scope.time_type, scope.grain);
END $$;

-- The buckets of some time that are not wholly covered.
CREATE FUNCTION scd2_engine.missing_time(scope scd2_engine.backfill_scope, wanted tsmultirange) RETURNS tsmultirange
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    covered tsmultirange := scd2_engine.ranges_of(scope.covered);
BEGIN
    RETURN (
        SELECT coalesce(range_agg(scd2_engine.whole_buckets(greatest(starts, lower(wanted)), least(ends, upper(wanted)),
                                                            scope.time_type, scope.grain)), '{}')
        FROM unnest(scd2_engine.ranges_in_utc(wanted, scope.time_type) - covered) hole,
             scd2_engine.to_clock(lower(hole), scope.time_type) starts,
             scd2_engine.to_clock(upper(hole), scope.time_type) ends
        -- Coverage ends at the newest row, so the rest of that row's bucket is no hole by itself.
        WHERE CASE WHEN lower(hole) = upper(covered)
                        AND upper(hole) = scd2_engine.to_utc(upper(wanted), scope.time_type)
                   THEN (scd2_engine.rows_between(scope, starts, ends)).oldest IS NOT NULL
                   ELSE true END);
END $$;
