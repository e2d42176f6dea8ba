-- Defines a target again, with one option changed. scd2.define saves the settings in force, so under those of a run
-- it saves the same ones again.
CREATE FUNCTION scd2.set_option(target regclass, name text, value anycompatible, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' AS $$
DECLARE
    option  text := lower(btrim(name) COLLATE "C");
    known   scd2_engine.option := (SELECT o FROM scd2_engine.options() o WHERE (o.name, o.kind) = (option, 'option'));
    options jsonb := scd2_engine.options_of_origin((scd2_engine.take_turn(target)).options, 'given');
BEGIN
    IF known.name IS NULL THEN
        RAISE EXCEPTION 'option "%" is not known', name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = (SELECT format('Use one of: %s.', string_agg(o.name, ', '))
                          FROM scd2_engine.options() o WHERE o.kind = 'option');
    ELSIF known.type = 'interval' AND value::text ~ E'^\\s*[0-9.]*[1-9][0-9.]*\\s*$' THEN
        RAISE EXCEPTION '% "%" has no unit', option, value
            USING ERRCODE = 'invalid_parameter_value', DETAIL = 'It would be read as seconds.',
                  HINT = 'Give an interval, such as ''3 days''.';
    END IF;
    -- A definition has one of the two, so neither could be changed to the other in two steps.
    IF option IN ('source', 'source_query') AND value IS NOT NULL THEN
        options := options - '{source,source_query}'::text[];
    END IF;
    options := options || jsonb_build_object(option, value::text, 'force', nullif(force, false));
    PERFORM scd2_engine.as_owner(target, scd2_engine.define_call('scd2_engine.redefine', target, options));
END $$;

COMMENT ON FUNCTION scd2.set_option IS 'changes one option of a definition';
