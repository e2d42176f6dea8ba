-- Refuses a second scd2.define that looks like a slip: it forgets an option, or was meant for another target.
CREATE FUNCTION scd2_engine.vet_omissions(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    harmless CONSTANT text[] := '{source,lookback,max_delete_fraction}'::text[];
    target   text := scd2_engine.qualified(draft.target);
    omitted  text[];
    settings text;
BEGIN
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
        format('target "%s" already has the history of source %s', draft.name, scd2_engine.qualified(relation)),
        format('Check the target''s name. To replace its source, call scd2.set_option(%L, %L, %s), or pass '
               'force => true.', target, CASE WHEN draft.options ? 'source' THEN 'source' ELSE 'source_query' END,
               coalesce(quote_literal(draft.options ->> 'source'), '...')))
    FROM scd2_engine.named_relations(draft.before ->> 'source') relation
    WHERE scd2_engine.qualified(relation) <> ALL ((draft.source).labels);

    SELECT array_agg(o.name ORDER BY o.ordinality),
           string_agg(format('%s => %L', o.name, draft.before ->> o.name), ', ' ORDER BY o.ordinality)
    INTO omitted, settings
    FROM scd2_engine.options() WITH ORDINALITY o
    WHERE scd2_engine.origin_of(draft.before, o.name) = 'given' AND NOT draft.given ? o.name
      AND draft.before -> o.name IS DISTINCT FROM draft.options -> o.name AND o.name <> ALL (harmless);
    IF omitted IS NOT NULL THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('this call leaves out %s, which target "%s" was given', array_to_string(omitted, ', '), draft.name),
            format('Repeat what should stay. Take an option back with scd2.set_option(%L, %L, NULL%s), or pass '
                   'force => true.', target, omitted[1],
                   (SELECT ', force => true' FROM scd2_engine.options() o
                    WHERE o.name = omitted[1] AND scd2_engine.outdates_rows(o, draft.before, draft.options))),
            format('The definition has %s.', settings));
    END IF;
END $$;
