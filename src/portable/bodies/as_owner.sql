LANGUAGE plpgsql
@include src/portable/install/settings.sql
AS $$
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
