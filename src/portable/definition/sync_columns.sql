-- Raises what on_schema_change refuses. A call that writes also adds and widens columns, and returns whether it did.
CREATE FUNCTION scd2_engine.sync_columns(job scd2_engine.job, known jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    rule    text := job.options ->> 'on_schema_change';
    fields  scd2_engine.field[] := scd2_engine.fields_of(job.target);
    given   scd2_engine.field;
    field   scd2_engine.field;
    clauses text[] := '{}'::text[];
BEGIN
    FOREACH given IN ARRAY job.source_fields LOOP
        field := scd2_engine.field_named(fields, given.name);
        CONTINUE WHEN job.vars -> 'spent' ? given.name OR field.is_generated OR field.name IS NULL AND rule = 'ignore';
        IF field.name IS NULL THEN
            PERFORM scd2_engine.fail('undefined_column', format('the source has a column "%s" that target "%s" lacks', given.name, job.name),
                'on_schema_change is ''fail''. Add the column to the target, or change the option.') WHERE rule = 'fail';
            -- Stored rows get NULL, which a domain may forbid.
            clauses := clauses || format('ADD %I %s', given.name, scd2_engine.type_sql(given.base, given.base_typmod, given.collation_id));
            CONTINUE;
        END IF;
        CONTINUE WHEN scd2_engine.type_holds(field, given) OR given.typmod IS NULL AND given.base = field.base;
        CONTINUE WHEN rule = 'ignore' AND scd2_engine.can_assign(given.base, field.base);
        IF rule <> 'append_new_columns' OR NOT scd2_engine.type_holds(given, field) THEN
            PERFORM scd2_engine.fail('datatype_mismatch',
                format('column "%s" is of type %s in the source, but %s in target "%s"', given.name,
                       format_type(given.type, given.typmod), format_type(field.type, field.typmod), job.name),
                CASE WHEN scd2_engine.type_holds(given, field) THEN 'Change the target with ALTER TABLE, or set on_schema_change => ''append_new_columns''.'
                     ELSE 'Cast it in a view or a source_query, or change the target with ALTER TABLE.' END);
        END IF;
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('column "%s" of target "%s" is too narrow to show the source''s values', given.name, job.name),
            'Merge once, which widens it, or widen it with ALTER TABLE.') WHERE NOT job.writes;
        clauses := clauses || scd2_engine.retype_sql(job, given.name, given.base, given.base_typmod, field.collation_id)
                           || CASE WHEN given.name = (job.updated_at).bare THEN scd2_engine.retime_sql(job, field.base) END;
    END LOOP;

    FOR field IN SELECT * FROM unnest(fields) WHERE known ? name AND name <> ALL (job.source_names) LOOP
        IF rule = 'fail' THEN
            PERFORM scd2_engine.fail('undefined_column', format('column "%s" of target "%s" has left the source', field.name, job.name),
                'on_schema_change is ''fail''. Restore the column, drop it from the target, or change the option.');
        ELSIF rule = 'append_new_columns' AND (scd2_engine.base_of(field.type, -1)).forbids_null THEN
            clauses := clauses || scd2_engine.retype_sql(job, field.name, field.base, field.base_typmod, field.collation_id);
        END IF;
    END LOOP;
    IF job.writes AND clauses <> '{}' THEN
        EXECUTE format('ALTER TABLE %s %s', job.target, array_to_string(clauses, ', '));
    END IF;
    RETURN job.writes AND clauses <> '{}';
END $$;
