-- scd2.define saves the settings in force, so under those of a run it saves the same ones again.
CREATE FUNCTION scd2.set_option(target regclass, name text, value anycompatible, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' AS $$
DECLARE
    option  text := lower(btrim(name) COLLATE "C");
    options jsonb := (scd2_engine.take_turn(target)).options;
BEGIN
    IF (option = ANY (scd2_engine.option_names())) IS NOT TRUE THEN
        RAISE EXCEPTION 'option "%" is not known', name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('Use one of: %s.', array_to_string(scd2_engine.option_names(), ', '));
    ELSIF option IN ('lookback', 'valid_to_offset') AND value::text ~ E'^\\s*[0-9.]*[1-9][0-9.]*\\s*$' THEN
        RAISE EXCEPTION '% "%" has no unit', option, value
            USING ERRCODE = 'invalid_parameter_value', DETAIL = 'It would be read as seconds.',
                  HINT = 'Give an interval, such as ''3 days''.';
    END IF;
    -- A definition has one of the two, so neither could be changed to the other in two steps.
    IF option IN ('source', 'source_query') AND value IS NOT NULL THEN
        options := options - '{source,source_query}'::text[];
    END IF;
    options := options || jsonb_build_object(option, value::text, 'force', nullif(force, false));
    PERFORM scd2_engine.as_owner(target, scd2_engine.define_call(target, options));
END $$;

COMMENT ON FUNCTION scd2.set_option IS 'changes one option of a definition';
