-- Looks at columns that have left the source, before a run takes them for gone. One that was only
-- renamed would give every key a false version, and then a NULL for good.
CREATE FUNCTION scd2_engine.refuse_renamed(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    had     text[] := ARRAY(SELECT n FROM jsonb_array_elements_text(job.state -> 'columns') n WHERE NOT coalesce(job.state -> 'departed' ? n, false));
    came    text[] := ARRAY(SELECT n FROM unnest(job.stored_names) n WHERE n <> ALL (had));
    missing jsonb := job.vars -> 'missing';
    carried jsonb := (missing -> 'overwrite_cols') || (missing -> 'update_cols');
    gone    text[];
    counted text[];
    old     text;
    new     text;
    detail  text;
    is_same boolean;
BEGIN
    gone := ARRAY(SELECT name FROM unnest(job.slots) WHERE 'departed' = ANY (groups) AND name = ANY (had) AND job.options ? 'check_cols' AND NOT (job.is_empty OR job.force));
    counted := ARRAY(SELECT n FROM unnest(gone) n
                     WHERE (missing -> 'check_cols' ? n OR (job.vars -> 'lists' -> 'check_cols*')::boolean) AND NOT (missing -> 'ignore_cols' ? n OR carried ? n));
    -- The definition may have been given the new name already.
    FOR old, new IN SELECT * FROM unnest(gone) o, unnest(came) n WHERE o = ANY (counted) OR carried ? o OR n = ANY (job.tracked || job.overwritten || job.updated) LOOP
        EXECUTE scd2_engine.render(job, $sql$
            SELECT avg(same::int) > 0.5 FROM (
                SELECT bool_or(stored AND read) AS same FROM (
                    SELECT {keys}, bool_or(is_stored) AS stored, bool_or(NOT is_stored) AS read
                    FROM (SELECT {keys|@stored AS @}, {old}::text COLLATE "C" AS value, true AS is_stored FROM {target} source WHERE {is_open} AND NOT {is_marker}
                          UNION ALL SELECT {keys|@source}, {new}::text COLLATE "C", false FROM {source}) sides
                    WHERE value IS NOT NULL GROUP BY {keys}, value) found
                GROUP BY {keys} HAVING bool_or(stored) AND bool_or(read)) compared$sql$, jsonb_build_object('old', quote_ident(old), 'new', quote_ident(new))) INTO is_same;
        detail := CASE WHEN is_same THEN format('The new column "%s" holds the same values for most keys.', new) END;
        EXIT WHEN is_same;
    END LOOP;
    IF detail IS NULL AND counted <> '{}' AND job.tracked <@ came THEN
        SELECT counted[1], CASE cardinality(came) WHEN 1 THEN came[1] ELSE 'new_name' END, 'No tracked column remains.' INTO old, new, detail;
    END IF;
    IF detail IS NOT NULL THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('column "%s" of target "%s" has left the source, and may have been renamed', old, job.name),
            format('If so, CALL scd2.rename_column(%L, %L, %L). If it is gone for good, pass force => true.', job.vars ->> 'target', quote_ident(old), quote_ident(new)), detail);
    END IF;
END $$;
