-- Vets a user's expression over some columns. It is parsed in two kinds of brackets, so it can reach out of neither.
CREATE FUNCTION scd2_engine.read_expression(option text, fragment text, fields scd2_engine.field[], names text[])
RETURNS scd2_engine.expression LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    hint   text := format('It can use: %s.', scd2_engine.name_list(names));
    item   text;
    error  jsonb;
    result scd2_engine.expression;
BEGIN
    result.bare := scd2_engine.match_name(btrim(fragment, E' \t\n\r\f'), names);
    IF result.bare IS NULL THEN
        item := scd2_engine.null_row(fields, names);
        error := scd2_engine.try(format(E'SELECT %s\nFROM %s', fragment, item));
        IF error ->> 'code' = '42P11' THEN
            error := jsonb_build_object('code', '42601', 'message', 'syntax error at or near ";"');
        END IF;
        PERFORM scd2_engine.refuse_fragment(error, option, fragment,
                                            CASE error ->> 'code' WHEN '42601' THEN 'Give a column or one SQL expression.' ELSE hint END);
        error := coalesce(scd2_engine.try(format(E'SELECT FROM %s WHERE CASE WHEN true THEN %s\nEND IS NULL', item, fragment)),
                          scd2_engine.try(format(E'SELECT FROM %s WHERE (%s\n) IS NULL', item, fragment)));
        IF error ->> 'code' IN ('42601', '42P11') THEN
            PERFORM scd2_engine.fail('syntax_error', format('%s is not one expression', option),
                                     'Give a column or one SQL expression.', 'Its text is: ' || fragment);
        END IF;
        PERFORM scd2_engine.refuse_fragment(error, option, fragment, hint);
        result.sql := format(E'(%s\n)', fragment);
        -- It uses the columns without which it cannot be parsed.
        result.columns := ARRAY(
            SELECT n FROM unnest(names) n
            WHERE CASE WHEN strpos(lower(replace(fragment, '""', '"')), lower(n)) > 0 THEN scd2_engine.try(
                format('SELECT %s FROM %s', result.sql, scd2_engine.null_row(fields, array_remove(names, n)))) IS NOT NULL END);
        result.bare := scd2_engine.match_name(
            substring(fragment FROM '(?i)^[\s(]*(?:source\.)?("(?:[^"]|"")+"|\w+)[\s)]*(?:--[^\n]*\s*)?$'), result.columns);
    END IF;
    IF result.bare IS NULL THEN
        EXECUTE format('SELECT pg_typeof((SELECT %s FROM %s))', result.sql, item) INTO result.type;
        SELECT base, base_typmod INTO result.type, result.typmod FROM scd2_engine.base_of(result.type, -1);
        RETURN result;
    END IF;
    RETURN (SELECT ROW(format('(%I)', name), base, base_typmod, name, ARRAY[name])::scd2_engine.expression
            FROM scd2_engine.field_named(fields, result.bare));
END $$;
