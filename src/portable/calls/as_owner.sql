CREATE FUNCTION scd2_engine.as_owner(target regclass, statement text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM scd2_engine.open_target(target, true);
    -- Only a statement that returns rows can be opened as a cursor.
    IF statement IS NOT NULL AND scd2_engine.try(statement) IS NULL THEN
        EXECUTE statement INTO result;
    ELSIF statement IS NOT NULL THEN
        EXECUTE statement;
    END IF;
    RETURN result;
END $$;

COMMENT ON FUNCTION scd2_engine.as_owner IS 'internal: takes a target''s turn, and runs a statement as a run would';
