-- Checks a select list that a user gave, and describes its columns. "relations" is a FROM list without rows or
-- tables. The types are those below any domain.
CREATE FUNCTION scd2_engine.select_list(
    argument text, fragment text, advice text, relations text, path text,
    OUT names text[], OUT types regtype[]
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query    text := format(E'SELECT %s\nFROM %s', fragment, relations);
    null_row text := format('(SELECT) one LEFT JOIN (%s) list', query);
    probe    text;
BEGIN
    PERFORM scd2_engine.try_fragment(argument, fragment, advice, query, path);
    BEGIN
        -- This locks nothing, but is refused wherever a result row is not one row of the input.
        PERFORM scd2_engine.try_fragment(argument, fragment, advice, query || ' FOR SHARE', path);
    EXCEPTION WHEN feature_not_supported THEN
        RAISE EXCEPTION '% is not valid: it does not give one value for each row', argument
            USING ERRCODE = 'feature_not_supported', DETAIL = format('Its text is: %s', fragment),
                  HINT = 'Apply aggregates, window functions, DISTINCT and set-returning functions '
                         'to the timeline itself.';
    END;

    probe := format('SELECT pg_catalog.to_json(nulls.*) FROM (SELECT list.* FROM %s ON true) nulls', null_row);
    names := ARRAY(SELECT json_object_keys(scd2_engine.try_fragment(argument, fragment, advice, probe, path)::json));
    IF names = '{}' THEN
        RAISE EXCEPTION '% is empty', argument USING ERRCODE = 'syntax_error', HINT = advice;
    END IF;

    SELECT format('SELECT ARRAY[%s]::pg_catalog.oid[] FROM %s (%s) ON true',
                  string_agg(format('pg_catalog.pg_typeof(c%s)', n), ', '), null_row, string_agg('c' || n, ', '))
    INTO probe FROM generate_subscripts(names, 1) n;
    types := ARRAY(SELECT scd2_engine.base_type(t)
                   FROM unnest(scd2_engine.try_fragment(argument, fragment, advice, probe, path)::oid[]) t);
END $$;
