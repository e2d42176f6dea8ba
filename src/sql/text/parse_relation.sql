-- The parts of a relation's name.
CREATE FUNCTION scd2_engine.parse_relation(option text, name text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    part text := E'("(?:[^"]|"")+"|[^\\s."][^\\s.]*)';
BEGIN
    IF name !~ format(E'^\\s*%1$s(\\s*\\.\\s*%1$s){0,2}\\s*$', part) THEN
        PERFORM scd2_engine.fail('invalid_name', format('%s is not the name of a relation: "%s"', option, name),
            'Write it as in SQL: ''sales."Price List"''.');
    END IF;
    RETURN ARRAY(SELECT scd2_engine.parse_name(m[1]) FROM regexp_matches(name, part, 'g') m);
END $$;
