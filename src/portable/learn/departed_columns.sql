-- Columns that have left the source.

-- Whether, for most keys, a source column has the value that the open version has in another column.
CREATE FUNCTION scd2_engine.holds_same_values(job scd2_engine.job, old text, new text, OUT is_same boolean)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE scd2_engine.render(job.slots, $sql$
        WITH scd2_sides AS (
            SELECT {keys|@stored AS @}, {old_name}::text COLLATE "C" AS value, true AS is_stored
            FROM {target} source WHERE {is_open} AND NOT {is_marker}
            UNION ALL
            SELECT {keys|@source}, {new_name}::text COLLATE "C", false FROM {source}
        )
        SELECT avg(same::int) > 0.5
        FROM (SELECT bool_or(stored AND read) AS same
              FROM (SELECT {keys}, bool_or(is_stored) AS stored, bool_or(NOT is_stored) AS read
                    FROM scd2_sides WHERE value IS NOT NULL GROUP BY {keys}, value) found
              GROUP BY {keys} HAVING bool_or(stored) AND bool_or(read)) compared$sql$,
        'old_name', quote_ident(old), 'new_name', quote_ident(new), 'source', (job.source).item,
        'target', (job.form).target, 'is_open', (job.form).is_open, 'is_marker', (job.form).is_marker)
    INTO is_same;
END $$;

-- Refuses a run on the suspicion that a column was renamed.
CREATE FUNCTION scd2_engine.refuse_rename(job scd2_engine.job, old text, new text, detail text) RETURNS boolean STABLE
RETURN scd2_engine.fail('object_not_in_prerequisite_state',
    format('column "%s" of target "%s" has left the source, and may have been renamed', old, job.name),
    format('If so, CALL scd2.rename_column(%L, %L, %L). If it is gone for good, pass force => true.',
           (job.form).target, quote_ident(old), quote_ident(new)), detail);

-- Looks at columns that have left the source, before a run takes them for gone. One that was only renamed would give
-- every key a false version, and then a NULL for good.
CREATE FUNCTION scd2_engine.refuse_renamed(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    source      scd2_engine.source := job.source;
    listed      jsonb := (source.missing -> 'overwrite_cols') || (source.missing -> 'update_cols');
    had         text[];
    came        text[];
    gone        text[];
    was_tracked text[];
    old         text;
    new         text;
BEGIN
    IF NOT job.tracks OR job.is_empty OR (job.plan).force OR NOT scd2_engine.has_slots(job.slots, 'departed') THEN
        RETURN;
    END IF;
    had := ARRAY(SELECT n FROM jsonb_array_elements_text(job.state -> 'columns') n
                 WHERE (job.state -> 'departed' ? n) IS NOT TRUE);
    came := ARRAY(SELECT n FROM unnest(source.stored_names) n WHERE n <> ALL (had));
    gone := ARRAY(SELECT s.name FROM unnest(job.slots) s WHERE 'departed' = ANY (s.groups) AND s.name = ANY (had));
    was_tracked := ARRAY(SELECT n FROM unnest(gone) n
                         WHERE (source.missing -> 'check_cols' ? n
                                OR (source.lists -> 'check_cols*')::boolean
                                   AND NOT scd2_engine.is_loader_column(job.options, n))
                           AND NOT source.missing -> 'ignore_cols' ? n AND NOT listed ? n);

    -- The definition may have been given the new name already.
    FOR old, new IN
        SELECT o, n FROM unnest(gone) o, unnest(came) n
        WHERE o = ANY (was_tracked) OR listed ? o OR n = ANY (source.tracked || source.overwritten || source.updated)
    LOOP
        IF scd2_engine.holds_same_values(job, old, new) THEN
            PERFORM scd2_engine.refuse_rename(job, old, new,
                format('The new column "%s" holds the same values for most keys.', new));
        END IF;
    END LOOP;
    -- A rename in two steps: the new column came in an earlier run, and check_cols leaves it out.
    FOR old, new IN
        SELECT o, n FROM unnest(was_tracked) o, unnest(source.starred) n WHERE n <> ALL (source.tracked || came)
    LOOP
        IF scd2_engine.holds_same_values(job, old, new) THEN
            PERFORM scd2_engine.refuse_rename(job, old, new,
                format('The untracked column "%s" holds the same values for most keys.', new));
        END IF;
    END LOOP;
    IF was_tracked <> '{}' AND source.tracked <@ came THEN
        PERFORM scd2_engine.refuse_rename(job, was_tracked[1],
            CASE cardinality(came) WHEN 1 THEN came[1] ELSE 'new_name' END, 'No tracked column remains.');
    END IF;
END $$;

-- Speaks of those columns, ahead of what on_schema_change has to say of them.
CREATE FUNCTION scd2_engine.check_columns(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    option text;
    name   text;
BEGIN
    PERFORM scd2_engine.refuse_renamed(job);
    PERFORM scd2_engine.check_returned(job);
    job := scd2_engine.vet_reading(job);
    FOREACH option IN ARRAY '{check_cols,ignore_cols,overwrite_cols,update_cols,partial_cols}'::text[] LOOP
        FOR name IN SELECT jsonb_array_elements_text((job.source).missing -> option) LOOP
            RAISE WARNING '% of target "%" names column "%", which has left the source', option, job.name, name
                USING HINT = 'Follow a rename with scd2.rename_column, '
                             'or take the column off the list with scd2.set_option.';
        END LOOP;
    END LOOP;
END $$;
