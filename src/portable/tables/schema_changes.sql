-- Changes to the target's columns and indexes.

-- The clause of ALTER TABLE that widens a column, unless a view is in the way.
CREATE FUNCTION scd2_engine.retype_sql(job scd2_engine.job, name text, type regtype, typmod int, collation_id oid)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    views text := scd2_engine.views_in_the_way(job.target, name);
BEGIN
    IF job.writes AND views IS NOT NULL THEN
        PERFORM scd2_engine.fail('dependent_objects_still_exist',
            format('cannot widen column "%s" of target "%s" to %s, because view %s uses it',
                   name, job.name, format_type(type, typmod), views),
            'Drop the view, merge, and create it again.');
    END IF;
    RETURN format('ALTER %I TYPE %s', name, scd2_engine.type_sql(type, typmod, collation_id));
END $$;

-- The clauses that give the bookkeeping times the new type of updated_at, if they have its old one. Left as dates,
-- they would keep one version a day.
CREATE FUNCTION scd2_engine.retime_sql(job scd2_engine.job, old_type regtype) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    new_type regtype := (job.source).updated_at.type;
BEGIN
    RETURN ARRAY(
        SELECT scd2_engine.retype_sql(job, f.name, new_type, -1, 0)
        FROM unnest(scd2_engine.fields_of(job.target)) f
        WHERE f.name IN (job.roles ->> 'valid_from', job.roles ->> 'valid_to', job.roles ->> 'updated_at')
          AND f.type = old_type AND old_type <> new_type);
END $$;

-- For a definition whose updated_at has changed. Stored times are converted only from dates.
CREATE FUNCTION scd2_engine.follow_updated_at(job scd2_engine.job, draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    old_type regtype := (scd2_engine.field_named(scd2_engine.fields_of(job.target),
                                                 scd2_engine.parse_name(draft.before ->> 'updated_at'))).base;
    clauses  text[] := CASE WHEN draft.is_empty OR old_type = 'date'::regtype
                            THEN scd2_engine.retime_sql(job, old_type) END;
BEGIN
    IF clauses <> '{}' THEN
        PERFORM scd2_engine.alter_target(job.target, array_to_string(clauses, ', '), current_setting('search_path'));
    END IF;
END $$;

-- Refuses to widen a column to the type that it has in the source, unless the run may do so.
CREATE FUNCTION scd2_engine.require_widening(job scd2_engine.job, field scd2_engine.field, given scd2_engine.field)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_wider boolean := scd2_engine.type_holds(given, field);
BEGIN
    IF job.options ->> 'on_schema_change' <> 'append_new_columns' OR NOT is_wider THEN
        PERFORM scd2_engine.fail('datatype_mismatch',
            format('column "%s" is of type %s in the source, but %s in target "%s"', given.name,
                   format_type(given.type, given.typmod), format_type(field.type, field.typmod), job.name),
            CASE WHEN is_wider
                 THEN 'Change the target with ALTER TABLE, or set on_schema_change => ''append_new_columns''.'
                 ELSE 'Cast it in a view or a source_query, or change the target with ALTER TABLE.' END);
    ELSIF NOT job.writes THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('column "%s" of target "%s" is too narrow to show the source''s values', given.name, job.name),
            'Merge once, which widens it, or widen it with ALTER TABLE.');
    END IF;
END $$;

-- Raises what on_schema_change refuses. A call that writes also adds and widens columns, and returns whether it did.
-- "known" lists the columns that the source has had.
CREATE FUNCTION scd2_engine.sync_columns(job scd2_engine.job, known jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    rule    text := job.options ->> 'on_schema_change';
    source  scd2_engine.source := job.source;
    fields  scd2_engine.field[] := scd2_engine.fields_of(job.target);
    given   scd2_engine.field;
    field   scd2_engine.field;
    clauses text[] := '{}'::text[];
BEGIN
    FOREACH given IN ARRAY source.fields LOOP
        field := scd2_engine.field_named(fields, given.name);
        CONTINUE WHEN given.name <> ALL (source.stored_names) OR field.is_generated;
        IF field.name IS NULL THEN
            CONTINUE WHEN rule = 'ignore';
            IF rule = 'fail' THEN
                PERFORM scd2_engine.fail('undefined_column',
                    format('the source has a column "%s" that target "%s" lacks', given.name, job.name),
                    'on_schema_change is ''fail''. Add the column to the target, or change the option.');
            END IF;
            -- Stored rows get NULL, which a domain may forbid.
            clauses := clauses || format('ADD %I %s', given.name,
                                         scd2_engine.type_sql(given.base, given.base_typmod, given.collation_id));
            PERFORM scd2_engine.refuse_closed_column(job.target, job.options, given.name, clauses[cardinality(clauses)])
            WHERE job.writes;
            CONTINUE;
        END IF;

        CONTINUE WHEN scd2_engine.type_holds(field, given) OR given.typmod IS NULL AND given.base = field.base;
        CONTINUE WHEN rule = 'ignore' AND scd2_engine.can_assign(given.base, field.base);
        PERFORM scd2_engine.require_widening(job, field, given);
        clauses := clauses
                || scd2_engine.retype_sql(job, given.name, given.base, given.base_typmod, field.collation_id);
        IF given.name = (source.updated_at).bare THEN
            clauses := clauses || scd2_engine.retime_sql(job, field.base);
        END IF;
    END LOOP;

    FOREACH field IN ARRAY fields LOOP
        CONTINUE WHEN (known ? field.name) IS NOT TRUE OR field.name = ANY (source.names);
        IF rule = 'fail' THEN
            PERFORM scd2_engine.fail('undefined_column',
                format('column "%s" of target "%s" has left the source', field.name, job.name),
                'on_schema_change is ''fail''. Restore the column, drop it from the target, or change the option.');
        ELSIF rule = 'append_new_columns' AND (scd2_engine.base_of(field.type, -1)).forbids_null THEN
            clauses := clauses
                    || scd2_engine.retype_sql(job, field.name, field.base, field.base_typmod, field.collation_id);
        END IF;
    END LOOP;

    IF NOT job.writes OR clauses = '{}' THEN
        RETURN false;
    END IF;
    PERFORM scd2_engine.alter_target(job.target, array_to_string(clauses, ', '), current_setting('search_path'));
    RETURN true;
END $$;
