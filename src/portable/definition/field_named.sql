CREATE FUNCTION scd2_engine.field_named(fields scd2_engine.field[], wanted text) RETURNS scd2_engine.field LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    field scd2_engine.field;
BEGIN
    FOREACH field IN ARRAY fields LOOP
        IF field.name = wanted THEN
            RETURN field;
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
