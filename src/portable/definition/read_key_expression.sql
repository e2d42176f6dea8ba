-- The same for one over the key, which must mean the same on a source row and on a stored one.
CREATE FUNCTION scd2_engine.read_key_expression(job scd2_engine.job, option text, fragment text) RETURNS scd2_engine.expression
LANGUAGE plpgsql STABLE AS $$
DECLARE
    result scd2_engine.expression := scd2_engine.read_expression(option, fragment, job.fields, job.key);
BEGIN
    -- With a column of that name, "source" no longer stands for the row.
    IF 'source' <> ALL (job.key) AND fragment ~* '\msource\M' AND (fragment ~* '\msource\s*\.\s*\*' OR scd2_engine.try(format(
        'SELECT %s FROM %s, (SELECT 1 AS source, 2 AS source) s', result.sql, scd2_engine.null_row(job.fields, job.key))) IS NOT NULL) THEN
        PERFORM scd2_engine.fail('invalid_column_reference', format('%s refers to the whole row', option),
            format('It can use: %s.', scd2_engine.name_list(job.key)), 'Its text is: ' || fragment);
    END IF;
    RETURN result;
END $$;
