-- Raises an error, from a routine or from within a generated statement.
CREATE FUNCTION scd2_engine.fail(code text, message text, hint text, detail text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF detail IS NULL THEN
        RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint;
    END IF;
    RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint, DETAIL = detail;
END $$;
