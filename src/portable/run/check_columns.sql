-- Speaks of columns that have left the source, ahead of what on_schema_change has to say of them.
CREATE FUNCTION scd2_engine.check_columns(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    option text;
    name   text;
BEGIN
    PERFORM scd2_engine.refuse_renamed(job);
    FOREACH option IN ARRAY '{check_cols,ignore_cols,overwrite_cols,update_cols,partial_cols}'::text[] LOOP
        FOR name IN SELECT jsonb_array_elements_text(job.vars -> 'missing' -> option) LOOP
            RAISE WARNING '% of target "%" names column "%", which has left the source', option, job.name, name
                USING HINT = 'Follow a rename with scd2.rename_column, '
                             'or take the column off the list with scd2.set_option.';
        END LOOP;
    END LOOP;
END $$;
