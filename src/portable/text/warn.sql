-- Warns from within a generated statement, and returns false.
CREATE FUNCTION scd2_engine.warn(message text, detail text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING USING MESSAGE = message, DETAIL = detail;
    RETURN false;
END $$;
