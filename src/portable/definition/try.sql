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
    RETURN jsonb_build_object('code', SQLSTATE, 'message', SQLERRM, 'detail', nullif(detail, ''), 'hint', nullif(hint, ''));
END $$;
