-- Carries a rename in the source over to the target, its journal, definition, evidence and view.
CREATE PROCEDURE scd2.rename_column(target regclass, old_name text, new_name text, expressions jsonb DEFAULT NULL)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    def       record := scd2_engine.take_turn(target);
    -- The columns that bound periods are not stored, nor is a log's time if it has the name of valid_from.
    bounds    text[] := ARRAY(SELECT scd2_engine.read_name(def.options ->> o)
                              FROM unnest(ARRAY['updated_at', 'valid_until']) o
                              WHERE (def.options ->> 'strategy' = 'periods'
                                     OR def.options ->> o = quote_ident(def.roles ->> 'valid_from'))
                                AND def.options ->> o ~ E'^\\s*("([^"]|"")+"|[\\w$]+)\\s*$');
    known     text[] := scd2_engine.columns_of(target) || def.source_columns || bounds;
    -- Empty for a source_query, which may well be the one from before the rename.
    in_source text[] := ARRAY(SELECT unnest(scd2_engine.columns_of(s.oid))
                              FROM scd2_engine.named_relations(def.options ->> 'source') s (oid));
    old       text := scd2_engine.read_name(old_name, known);
    new       text := scd2_engine.read_name(new_name, in_source || array_remove(known, old));
    renamed   jsonb;
    option    text;
    stale     text[];
    relation  regclass;
BEGIN
    IF (old <> '' AND new <> '') IS NOT TRUE OR old = new THEN
        RAISE EXCEPTION 'old_name and new_name must be two different names'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Write them as in SQL: ''email'', ''"E-Mail"''.';
    END IF;
    FOR option IN SELECT r.value FROM jsonb_each_text(def.roles) r
                  WHERE r.value IN (old, new) AND old <> ALL (bounds)
    LOOP
        RAISE EXCEPTION 'column "%" is a bookkeeping column of target %', option, target
            USING ERRCODE = 'invalid_parameter_value', HINT = 'The option column_names renames those.';
    END LOOP;
    IF old <> ALL (known) THEN
        RAISE EXCEPTION 'target % has no column "%"', target, old
            USING ERRCODE = 'undefined_column',
                  HINT = 'Give the name that the target has first, and then the source''s new one.';
    ELSIF in_source <> '{}' AND new <> ALL (in_source) THEN
        RAISE EXCEPTION 'the source of target % has no column "%"', target, new
            USING ERRCODE = 'undefined_column', HINT = 'Rename the column in the source first.';
    ELSIF old = ANY (in_source) AND new = ANY (def.source_columns) AND new = ANY (scd2_engine.columns_of(target)) THEN
        RAISE EXCEPTION 'source and target % both have the columns "%" and "%"', target, old, new
            USING ERRCODE = 'duplicate_column', HINT = 'Rename the column in the source first.';
    END IF;

    renamed := scd2_engine.renamed_options(def.options, known, old, new);
    IF NOT EXISTS (SELECT FROM jsonb_each_text(def.roles) r WHERE r.value IN (old, new)) THEN
        PERFORM scd2_engine.as_owner(target, format('SELECT scd2_engine.lock_views(%L)', target::oid));
        PERFORM scd2_engine.join_journal_columns(target, old, new);
        PERFORM scd2_engine.rename_stored_column(target, target, old, new);
        PERFORM scd2_engine.rename_in_queue(target, old, new);
        PERFORM scd2_engine.reopen_journal(target);
        PERFORM scd2_engine.rename_linked(target, old, new);
    END IF;

    -- A word in an expression may be a string or a type. It is the column if the expression now fails.
    FOR option IN SELECT r.key FROM jsonb_each_text(renamed) r WHERE r.value IS NULL LOOP
        renamed := renamed || jsonb_build_object(option, coalesce(expressions ->> option, def.options ->> option));
        BEGIN
            PERFORM scd2_engine.as_owner(target, format(
                $q$SELECT scd2_engine.check_expression(%L, %L, 'Give one expression.', %L, 'IS NULL',
                                                       pg_catalog.current_setting('search_path'))$q$,
                option, renamed ->> option,
                format('pg_catalog.unnest(NULL::%s[]) source', scd2_engine.qualified_name(target))));
        EXCEPTION WHEN undefined_column THEN
            IF expressions ? option THEN
                RAISE;
            END IF;
            stale := stale || option;
        END;
    END LOOP;
    IF stale IS NOT NULL THEN
        RAISE EXCEPTION 'column "%" is used in an expression, which must be changed: %',
                        old, array_to_string(stale, ', ')
            USING ERRCODE = 'dependent_objects_still_exist',
                  HINT = format('Write the new name into this, and pass it: expressions => %L.',
                                (SELECT jsonb_object_agg(s, def.options -> s) FROM unnest(stale) s));
    END IF;
    IF NOT renamed @> coalesce(expressions, '{}') THEN
        RAISE EXCEPTION 'expressions may only give options whose expression uses column "%": %', old, expressions
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Change other options with scd2.set_option.';
    END IF;
    PERFORM scd2_engine.amend(target, renamed,
                              CASE WHEN old = ANY (def.source_columns)
                                   THEN array_replace(array_remove(def.source_columns, new), old, new) END);

    -- Evidence follows, so that scd2.erase finds the column there, and the run can still be replayed.
    FOR relation IN SELECT e.evidence FROM scd2_engine.evidence_tables() e
                    WHERE e.target = rename_column.target ORDER BY 1
    LOOP
        PERFORM scd2_engine.rename_stored_column(target, relation, old, new);
        PERFORM scd2_engine.amend(
            relation,
            (SELECT jsonb_object_agg(r.key, r.value) FROM jsonb_each(renamed) r
             WHERE t.options -> r.key = def.options -> r.key),
            array_replace(ARRAY(SELECT jsonb_array_elements_text(t.state -> 'columns')), old, new))
        FROM scd2.targets t WHERE t.target = relation;
    END LOOP;

    PERFORM scd2_engine.as_owner(target, format('SELECT scd2_engine.follow_target(%L, false)', target::oid));
END $$;

COMMENT ON PROCEDURE scd2.rename_column IS 'follows the rename of a column in the source';
