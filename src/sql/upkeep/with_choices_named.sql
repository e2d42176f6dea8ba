-- A target's options, with what it goes on doing spelt out where a new definition would be refused, or do otherwise.
CREATE FUNCTION scd2_engine.with_choices_named(target regclass, options jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    state    jsonb := (SELECT t.state FROM scd2.targets t WHERE t.target = with_choices_named.target);
    tracked  text[] := (scd2.stored_form(target)).tracked;
    left_out text[];
BEGIN
    -- A column in both lists is ignored.
    IF state #> '{settled,both_lists}' IS NOT NULL THEN
        options := options || jsonb_strip_nulls(jsonb_build_object('check_cols', (
            SELECT string_agg(item, ', ')
            FROM unnest(scd2_engine.parse_list('check_cols', options ->> 'check_cols')) item
            WHERE item <> ALL (coalesce(scd2_engine.parse_list('ignore_cols', options ->> 'ignore_cols'), '{}')))));
    END IF;

    SELECT array_agg(a.attname ORDER BY a.attnum) INTO left_out
    FROM pg_attribute a
    WHERE a.attrelid = target AND state -> 'columns' ? a.attname AND a.attname <> ALL (tracked)
      AND scd2_engine.star_loses_to(options, a.attname, scd2_engine.base_type(a.atttypid), ARRAY(
              SELECT option FROM unnest(scd2_engine.options_before_star()) option
              WHERE CASE option WHEN 'order_by' THEN a.attname = ANY (scd2_engine.order_columns(options))
                                ELSE scd2_engine.has_word(options ->> option, a.attname) END)) IS NOT NULL;
    IF left_out IS NOT NULL THEN
        options := options || jsonb_build_object(
            'ignore_cols', concat_ws(', ', options ->> 'ignore_cols', scd2_engine.name_list(left_out)));
    END IF;

    -- Giving one of these says more than its value, so it is left out where the default is the same.
    RETURN (SELECT options - array_agg(o.name)
                   || coalesce(jsonb_object_agg(o.name, kept) FILTER (WHERE kept <> ''), '{}')
            FROM scd2_engine.options() o,
                 scd2_engine.default_of(o, options ->> 'strategy', options, NULL) anew,
                 LATERAL (SELECT CASE WHEN scd2_engine.origin_of(options, o.name) = 'given' THEN options ->> o.name
                                      WHEN options ? o.name THEN nullif(options ->> o.name, anew)
                                      WHEN o.name = 'max_delete_fraction' AND anew IS NOT NULL THEN '1' END) k (kept)
            WHERE o.name IN ('lookback', 'grain', 'max_delete_fraction', 'on_schema_change'));
END $$;
