-- Anyone can call scd2_engine.amend for a target of their own, so it takes only what a rename or an expiry changes.
CREATE FUNCTION scd2_engine.vet_amendment(options jsonb, expired_before timestamptz) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF jsonb_typeof(options) <> 'object' OR options @? 'strict $.* ? (@.type() != "string")' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
                                 format('options is not a JSON object of strings: %s', options),
                                 'Change options with scd2.set_option.');
    ELSIF NOT isfinite(expired_before) THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'expired_before is infinite', 'Give a date or a time.');
    END IF;
    PERFORM scd2_engine.choose('option', given, ARRAY(SELECT name FROM scd2_engine.options() WHERE syntax IS NOT NULL))
    FROM jsonb_object_keys(options) given;
END $$;
