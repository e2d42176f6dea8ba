-- The second step of scd2.define. "target" is NULL if there is no such table. "spelling" has the options that name
-- columns, as the source spells those. "before" and "state" are NULL if the table has no definition.
CREATE FUNCTION scd2_engine.vet_definition(INOUT draft scd2_engine.draft, target regclass, spelling jsonb,
                                           outline jsonb, before jsonb, state jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- The options were completed before the wait for the target's turn.
    IF before IS DISTINCT FROM draft.before
       AND scd2_engine.complete_options(draft, before) <> scd2_engine.complete_options(draft, draft.before) THEN
        PERFORM scd2_engine.fail('serialization_failure',
                                 format('the definition of target "%s" was changed while this call waited', draft.name),
                                 'Call it again.');
    END IF;
    draft.target := target;
    draft.options := draft.options || spelling;
    draft.source := jsonb_populate_record(NULL::scd2_engine.source_outline, outline);
    draft.before := before;
    draft.state := CASE WHEN before IS NULL THEN jsonb_build_object('columns', (draft.source).stored) ELSE state END;

    PERFORM scd2_engine.vet_lists(draft);
    PERFORM scd2_engine.vet_star(draft);
    PERFORM scd2_engine.vet_inferred(draft);
    draft := CASE WHEN draft.options ? 'valid_until' THEN scd2_engine.vet_periods(draft) ELSE draft END;
    PERFORM scd2_engine.vet_capture(draft) WHERE draft.options ? 'context';
    PERFORM scd2_engine.vet_placeholder(draft);
    PERFORM scd2_engine.vet_markers(draft);
    PERFORM scd2_engine.vet_truncation(draft);

    IF draft.target IS NULL THEN
        draft.target := scd2_engine.create_target(draft);
    ELSIF scd2_engine.qualified(draft.target) = ANY ((draft.source).labels) THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('"%s" cannot be both source and target', draft.name),
                                 'The first argument names the history table, which is created if need be.');
    ELSE
        draft.new_name := NULL;
        draft := CASE WHEN before IS NULL THEN scd2_engine.resume_expiry(draft) ELSE draft END;
    END IF;
    draft := scd2_engine.note_source_access(draft);
END $$;
