-- The third step of scd2.define: it gives the table the bookkeeping columns of its definition, and decides what its
-- rows need. The table is locked, and the caller is its owner.
CREATE FUNCTION scd2_engine.fit_columns(INOUT draft scd2_engine.draft)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_new   boolean := draft.before IS NULL;
    had_rows boolean := (draft.state ->> 'has_rows' = '1') IS TRUE;
    roles    jsonb := scd2_engine.roles_of(draft.options);
    role     text;
    old_name text;
BEGIN
    PERFORM scd2_engine.lock_views(draft.target) WHERE scd2_engine.changes_views(draft);
    EXECUTE format('SELECT NOT EXISTS (SELECT 1 FROM %s LIMIT 1)', draft.target) INTO draft.is_empty;
    draft.outdates_rows := false;
    draft.outdates_marks := false;
    IF NOT is_new THEN
        PERFORM scd2_engine.vet_omissions(draft) WHERE NOT (draft.is_empty OR draft.force OR draft.is_whole);
        draft := scd2_engine.vet_changes(draft);
        PERFORM scd2_engine.leave_old_key(draft) WHERE draft.before -> 'key' <> draft.options -> 'key';
    ELSIF NOT draft.is_empty THEN
        -- A key column of NULLs would make one key of all the rows.
        PERFORM scd2_engine.fail('undefined_column',
                                 format('target "%s" has rows, but no column "%s" for the key', draft.name, name),
                                 'Add and fill the column, or give the key that the rows have.')
        FROM unnest((draft.source).key) name WHERE name <> ALL (scd2_engine.columns_of(draft.target));
    END IF;

    draft.new_roles := '{}';
    FOREACH role IN ARRAY scd2_engine.roles() LOOP
        CONTINUE WHEN NOT roles ? role OR roles ->> role = ANY (scd2_engine.columns_of(draft.target));
        old_name := scd2_engine.roles_of(draft.before) ->> role;
        IF old_name = ANY (scd2_engine.columns_of(draft.target)) THEN
            EXECUTE format('ALTER TABLE %s RENAME %I TO %I', draft.target, old_name, roles ->> role);
        ELSIF NOT draft.is_empty AND role IN ('valid_from', 'valid_to') THEN
            PERFORM scd2_engine.fail('undefined_column',
                format('target "%s" has rows, but no column "%s"', draft.name, roles ->> role),
                format('Name its own column with column_names => ''{"%s": "..."}'', or set layout.', role));
        ELSE
            EXECUTE format('ALTER TABLE %s ADD %s', draft.target, scd2_engine.role_column_sql(draft, role));
            -- Which source a stored row came from is not known.
            draft.new_roles := draft.new_roles || ARRAY(SELECT role WHERE role <> 'source' AND NOT draft.is_empty);
        END IF;
    END LOOP;
    IF draft.force AND NOT (is_new OR draft.is_empty) AND roles ? 'scd_id'
       AND draft.before -> 'scd_id_key' IS DISTINCT FROM draft.options -> 'scd_id_key' THEN
        draft.new_roles := array_append(draft.new_roles, 'scd_id');
    END IF;

    -- A table that the user made is adopted even without rows, which gives it its index.
    draft.adopts := CASE WHEN is_new THEN draft.new_name IS NULL
                         ELSE NOT draft.is_empty AND (draft.outdates_rows OR NOT had_rows) END;
    draft.restates := NOT draft.is_empty AND (is_new OR draft.force)
                      AND draft.options ?| '{overwrite_cols,first_valid_from}';
    draft.state := draft.state || jsonb_build_object('has_rows', (had_rows OR NOT draft.is_empty)::int);
    draft := CASE WHEN draft.options ? 'context' THEN scd2_engine.fit_capture(draft) ELSE draft END;
END $$;
