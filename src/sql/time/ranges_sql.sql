-- The condition that a value lies in some ranges, as plain comparisons that indexes and partitions serve.
CREATE FUNCTION scd2_engine.ranges_sql(value text, type regtype, ranges tsmultirange, slack interval DEFAULT '0') RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('(%s)', coalesce(string_agg(concat_ws(' AND ', 'true',
                value || ' >= ' || CASE WHEN isfinite(lower(r)) THEN scd2_engine.instant_sql(lower(r) - slack, type) END,
                value || ' < ' || CASE WHEN isfinite(upper(r)) THEN scd2_engine.instant_sql(upper(r) + slack, type) END), ' OR '), 'false'))
            FROM unnest(ranges) r);
END $$;
