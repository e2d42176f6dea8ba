-- Checks the key_filter of scd2.erase, and returns its SQL. An erasure cannot be taken back, so a filter that looks
-- like a slip is refused. The result is SQL over a row that has the target's own name.
CREATE FUNCTION scd2_engine.erase_condition(target regclass, key_filter text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    few_keys  CONSTANT int := 10;
    name      text := scd2_engine.table_name(target);
    condition text;
    captured  text;
BEGIN
    IF (key_filter ~ '[^[:space:]]') IS NOT TRUE THEN
        RAISE EXCEPTION 'key_filter is required'
            USING ERRCODE = 'null_value_not_allowed',
                  HINT = 'Say which keys to erase, such as ''id = 42'', or ''true'' for all.';
    END IF;
    condition := scd2_engine.as_owner(target, format(
        $q$SELECT scd2_engine.key_condition(%L, %L, pg_catalog.current_setting('search_path'), %L)$q$,
        target::oid, key_filter, name));

    captured := scd2_engine.as_owner(target, format(
        $q$SELECT scd2_engine.key_in_subquery(%L, %L, pg_catalog.current_setting('search_path'))$q$,
        target::oid, condition));
    IF captured IS NOT NULL THEN
        RAISE EXCEPTION 'column "%" in a subquery of key_filter means the key of target %', captured, target
            USING ERRCODE = 'ambiguous_column',
                  DETAIL = 'No table of that subquery has such a column, so the filter might pick every key.',
                  HINT = format('Name the subquery''s own column. If you mean the key, write %I.%I.', name, captured);
    END IF;

    -- A key for which the filter is NULL, as "id = id" is for a NULL key, is no sign that it was meant to spare any.
    IF lower(btrim(key_filter, E' \t\r\n')) <> 'true' AND scd2_engine.as_owner(target, format(
        $q$SELECT CASE WHEN EXISTS (SELECT 1 FROM %1$s WHERE %2$s IS FALSE LIMIT 1) THEN false
                       ELSE EXISTS (SELECT DISTINCT %3$s FROM %1$s WHERE %2$s OFFSET %4$s LIMIT 1) END$q$,
        scd2_engine.qualified_name(target), condition, scd2_engine.key_sql(target, '%1$I'), few_keys))::boolean
    THEN
        IF scd2_engine.as_owner(target, format('SELECT 1 FROM %s WHERE %s IS NULL LIMIT 1',
                                               scd2_engine.qualified_name(target), condition)) IS NOT NULL THEN
            RAISE EXCEPTION 'key_filter picks every key of target % for which it is not null', target
                USING ERRCODE = 'invalid_parameter_value', DETAIL = format('Its text is: %s', key_filter),
                      HINT = 'Correct the filter, or leave the nulls out of its list. If it is meant, write '
                             '(...) IS TRUE around it.';
        END IF;
        RAISE EXCEPTION 'key_filter picks every key of target %', target
            USING ERRCODE = 'invalid_parameter_value', DETAIL = format('Its text is: %s', key_filter),
                  HINT = 'Correct the filter. To erase all keys, pass key_filter => ''true''.';
    END IF;
    RETURN condition;
END $$;
