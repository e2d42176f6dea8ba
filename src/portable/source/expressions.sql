-- Vets the SQL that users give in options and arguments.

-- Plans one query, which locks all that it reads, and does not run it. Returns its error, or NULL.
CREATE FUNCTION scd2_engine.try(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    portal refcursor;
    detail text;
    hint   text;
BEGIN
    OPEN portal NO SCROLL FOR EXECUTE query;
    CLOSE portal;
    RETURN NULL;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported OR data_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    IF SQLSTATE = '42501' THEN
        RAISE;
    END IF;
    RETURN jsonb_build_object('code', SQLSTATE, 'message', SQLERRM,
                              'detail', nullif(detail, ''), 'hint', nullif(hint, ''));
END $$;

-- Restates an error from try, if there is one, as one about an option.
CREATE FUNCTION scd2_engine.refuse_fragment(error jsonb, option text, fragment text, hint text) RETURNS boolean
LANGUAGE sql STABLE STRICT AS $$
    SELECT scd2_engine.fail(error ->> 'code', format('%s is not valid: %s', option, error ->> 'message'),
                            coalesce(error ->> 'hint', hint), coalesce(error ->> 'detail', 'Its text is: ' || fragment))
$$;

-- A FROM item named "source" that has these columns and nothing else.
CREATE FUNCTION scd2_engine.null_row(fields scd2_engine.field[], names text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format('(SELECT %s LIMIT 0) source', (
        SELECT string_agg(format('NULL::%s AS %I', scd2_engine.type_sql(base, base_typmod, collation_id), name), ', ')
        FROM unnest(fields) WHERE name = ANY (names)));
END $$;

-- Refuses all but one expression over a FROM item. It is parsed in two kinds of brackets, so it can reach out of
-- neither.
CREATE FUNCTION scd2_engine.require_expression(option text, fragment text, item text, names text[]) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    syntax_hint text := 'Give a column or one SQL expression.';
    names_hint  text := format('It can use: %s.', scd2_engine.name_list(names));
    error       jsonb := scd2_engine.try(format(E'SELECT %s\nFROM %s', fragment, item));
BEGIN
    -- A cursor's complaint of several statements.
    IF error ->> 'code' = '42P11' THEN
        error := jsonb_build_object('code', '42601', 'message', 'syntax error at or near ";"');
    END IF;
    PERFORM scd2_engine.refuse_fragment(error, option, fragment,
        CASE error ->> 'code' WHEN '42601' THEN syntax_hint ELSE names_hint END);

    error := coalesce(
        scd2_engine.try(format(E'SELECT FROM %s WHERE CASE WHEN true THEN %s\nEND IS NULL', item, fragment)),
        scd2_engine.try(format(E'SELECT FROM %s WHERE (%s\n) IS NULL', item, fragment)));
    IF error ->> 'code' IN ('42601', '42P11') THEN
        PERFORM scd2_engine.fail('syntax_error', format('%s is not one expression', option), syntax_hint,
            'Its text is: ' || fragment);
    END IF;
    PERFORM scd2_engine.refuse_fragment(error, option, fragment, names_hint);
END $$;

-- The columns that an expression uses: those without which it cannot be parsed.
CREATE FUNCTION scd2_engine.columns_used(sql text, fields scd2_engine.field[], names text[]) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    used text[] := '{}'::text[];
    name text;
BEGIN
    FOREACH name IN ARRAY names LOOP
        CONTINUE WHEN strpos(lower(replace(sql, '""', '"')), lower(name)) = 0;
        IF scd2_engine.try(format('SELECT %s FROM %s', sql, scd2_engine.null_row(fields, array_remove(names, name))))
           IS NOT NULL THEN
            used := used || name;
        END IF;
    END LOOP;
    RETURN used;
END $$;

-- Vets and describes a user's expression over those of "fields" that are in "names".
CREATE FUNCTION scd2_engine.read_expression(option text, fragment text, fields scd2_engine.field[], names text[])
RETURNS scd2_engine.expression LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    -- One name, perhaps qualified, in parentheses or with a comment.
    lone_name text := '(?i)^[\s(]*(?:source\.)?("(?:[^"]|"")+"|\w+)[\s)]*(?:--[^\n]*\s*)?$';
    bare      text := scd2_engine.read_name(btrim(fragment, E' \t\n\r\f'), names);
    item      text;
    result    scd2_engine.expression;
    field     scd2_engine.field;
BEGIN
    IF bare <> ALL (names) THEN
        item := scd2_engine.null_row(fields, names);
        PERFORM scd2_engine.require_expression(option, fragment, item, names);
        result.sql := format(E'(%s\n)', fragment);
        result.columns := scd2_engine.columns_used(result.sql, fields, names);
        bare := scd2_engine.read_name(substring(fragment FROM lone_name), result.columns);
        IF (bare = ANY (result.columns)) IS NOT TRUE THEN
            EXECUTE format('SELECT pg_typeof((SELECT %s FROM %s))', result.sql, item) INTO result.type;
            SELECT base, base_typmod INTO result.type, result.typmod FROM scd2_engine.base_of(result.type, -1);
            RETURN result;
        END IF;
    END IF;
    field := scd2_engine.field_named(fields, bare);
    RETURN ROW(format('(%I)', bare), field.base, field.base_typmod, bare, ARRAY[bare])::scd2_engine.expression;
END $$;

-- The same for one over the key, which must mean the same on a source row and on a stored one.
CREATE FUNCTION scd2_engine.read_key_expression(job scd2_engine.job, option text, fragment text)
RETURNS scd2_engine.expression LANGUAGE plpgsql STABLE AS $$
DECLARE
    result scd2_engine.expression := scd2_engine.read_expression(option, fragment, (job.form).fields, job.key);
BEGIN
    -- With a column of that name, "source" does not stand for the row.
    IF fragment IS NULL OR fragment !~* '\msource\M' OR 'source' = ANY (job.key) THEN
        RETURN result;
    END IF;
    IF fragment ~* '\msource\s*\.\s*\*'
       OR scd2_engine.try(format('SELECT %s FROM %s, (SELECT 1 AS source, 2 AS source) s',
                                 result.sql, scd2_engine.null_row((job.form).fields, job.key))) IS NOT NULL
    THEN
        PERFORM scd2_engine.fail('invalid_column_reference', format('%s refers to the whole row', option),
            format('It can use: %s.', scd2_engine.name_list(job.key)), 'Its text is: ' || fragment);
    END IF;
    RETURN result;
END $$;

-- Refuses an expression that is no condition.
CREATE FUNCTION scd2_engine.require_boolean(option text, expression scd2_engine.expression) RETURNS void
LANGUAGE plpgsql STABLE AS $body$
BEGIN
    IF expression.type <> 'boolean'::regtype THEN
        PERFORM scd2_engine.fail('datatype_mismatch', format('%s is of type %s, not boolean', option, expression.type),
            'Give a condition, such as $$status = ''x''$$.');
    END IF;
END $body$;

-- Refuses an expression that is no time.
CREATE FUNCTION scd2_engine.require_time(option text, fragment text, expression scd2_engine.expression) RETURNS void
LANGUAGE plpgsql STABLE AS $body$
BEGIN
    IF expression.type <> ALL ('{timestamptz,timestamp,date}'::regtype[]) THEN
        PERFORM scd2_engine.fail('datatype_mismatch',
            format('%s "%s" is of type %s, not timestamptz, timestamp or date', option, fragment, expression.type),
            format('Give an expression that converts it, such as %s.',
                   CASE option WHEN 'first_valid_from' THEN '$$date ''1900-01-01''$$'
                               ELSE 'to_timestamp(ts_ms / 1000.0)' END));
    END IF;
END $body$;

-- Whether an expression has a subquery, outside its strings and quoted names.
CREATE FUNCTION scd2_engine.has_subquery(expression text) RETURNS boolean IMMUTABLE
RETURN regexp_replace(expression, '''[^'']*''|"[^"]*"', '', 'g') ~* '\(\s*(select|values|table|with)\M';
