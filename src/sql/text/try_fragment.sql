-- Tries a piece of SQL that a user gave, and returns the query's first value. Runs a query that holds a user's SQL,
-- under the user's search path, and restates the parser's errors as errors of that argument. A cursor refuses a
-- second statement before it runs the first.
CREATE FUNCTION scd2_engine.try_fragment(argument text, fragment text, advice text, query text, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rows   refcursor;
    result text;
BEGIN
    PERFORM set_config('search_path', path, true);
    OPEN rows NO SCROLL FOR EXECUTE query;
    FETCH rows INTO result;
    CLOSE rows;
    RETURN result;
EXCEPTION
    WHEN invalid_cursor_definition THEN
        RAISE EXCEPTION '% is not valid: it holds a statement of its own', argument
            USING ERRCODE = 'syntax_error', DETAIL = format('Its text is: %s', fragment), HINT = advice;
    WHEN syntax_error_or_access_rule_violation OR feature_not_supported OR data_exception THEN
        RAISE EXCEPTION '% is not valid: %', argument, SQLERRM
            USING ERRCODE = SQLSTATE, DETAIL = format('Its text is: %s', fragment), HINT = advice;
END $$;
