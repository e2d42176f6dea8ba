-- Names each change of a definition, and returns whether stored rows will mean something else.
CREATE FUNCTION scd2_engine.vet_changes(job scd2_engine.job, before scd2_engine.job, needs_force boolean) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    names   text;
    details text;
    notices text[];
    notice  text;
BEGIN
    SELECT string_agg(option, ', ') FILTER (WHERE matters), string_agg(change, ', ') FILTER (WHERE matters),
           -- Other SQL seldom depends on the settings, which differ between sessions for no reason.
           array_agg(change) FILTER (WHERE CASE WHEN option = 'search_path' THEN job.options ? 'source_query' ELSE old IS NOT NULL OR option NOT IN ('date_order', 'interval_style') END)
    INTO names, details, notices
    FROM unnest((SELECT proargnames FROM pg_proc WHERE oid = 'scd2.define'::text::regproc) || '{search_path,date_order,interval_style}') option,
         LATERAL (SELECT before.options ->> option, job.options ->> option) v (old, new),
         LATERAL (SELECT CASE WHEN option = 'source_query' AND old || new IS NOT NULL THEN 'source_query changes'
                              ELSE format('%s changes from %s to %s', option, coalesce(quote_literal(old), 'none'), coalesce(quote_literal(new), 'none')) END,
                         CASE option WHEN 'valid_to_current' THEN old IS NOT NULL WHEN 'hard_deletes' THEN 'new_record' IN (old, new)
                                     WHEN 'valid_to_offset' THEN old::interval IS DISTINCT FROM new::interval WHEN 'column_names' THEN NOT job.roles @> before.roles
                                     ELSE option = ANY ('{key,strategy,updated_at,grain,time_zone,deleted_when,layout,overwrite_cols,update_cols,partial_cols,
                                                          unchanged_value,first_valid_from,flag_values,valid_until}') END) c (change, matters)
    WHERE old IS DISTINCT FROM new;
    IF names IS NOT NULL AND needs_force THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('changing %s would make the rows of target "%s" mean something else', names, job.name),
            'Options that are left out return to their defaults. To go ahead, pass force => true.', details || '.');
    END IF;
    FOREACH notice IN ARRAY coalesce(notices, '{}') LOOP
        RAISE NOTICE '%: %', job.name, notice;
    END LOOP;
    RETURN names IS NOT NULL;
END $$;
