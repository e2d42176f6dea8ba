CREATE FUNCTION scd2_engine.refuse_role_names(job scd2_engine.job, names text[]) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('duplicate_column', format('the source has a column "%s", which the target needs for bookkeeping', value),
                                    format('Choose another name with column_names => ''{"%s": "..."}''.', key))
            FROM jsonb_each_text(job.roles) WHERE value = ANY (names));
END $$;
