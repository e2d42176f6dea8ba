-- The condition that a value of a partial column says "as before", or NULL if its type cannot hold the placeholder.
CREATE FUNCTION scd2_engine.unchanged_sql(value text, type regtype, placeholder text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF placeholder IS NULL THEN
        RETURN format('(num_nulls(%s) = 1)', value);
    END IF;
    RETURN '((' || scd2_engine.placeholder_sql(value, type, placeholder) || ') IS TRUE)';
END $$;
