-- Restates an error from scd2_engine.try, if there is one, as one about an option.
CREATE FUNCTION scd2_engine.refuse_fragment(error jsonb, option text, fragment text, hint text) RETURNS boolean LANGUAGE sql STABLE STRICT AS $$
    SELECT scd2_engine.fail(error ->> 'code', format('%s is not valid: %s', option, error ->> 'message'),
                            coalesce(error ->> 'hint', hint), coalesce(error ->> 'detail', 'Its text is: ' || fragment))
$$;
