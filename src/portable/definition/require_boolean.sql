CREATE FUNCTION scd2_engine.require_boolean(option text, expression scd2_engine.expression) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('datatype_mismatch', format('%s is of type %s, not boolean', option, expression.type),
                                    'Give a condition, such as $' || '$status = ''x''$' || '$.')
            WHERE expression.type <> 'boolean'::regtype);
END $$;
