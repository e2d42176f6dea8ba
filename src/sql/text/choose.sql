-- A keyword in its usual spelling. NULL is the first choice.
CREATE FUNCTION scd2_engine.choose(option text, value text, choices text[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    word text := lower(btrim(coalesce(value, choices[1]), E' \t\n\r\f') COLLATE "C");
BEGIN
    IF word <> ALL (choices) THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('%s "%s" is not known', option, value),
            format('Use one of: %s.', array_to_string(choices, ', ')));
    END IF;
    RETURN word;
END $$;
