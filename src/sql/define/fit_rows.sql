-- The last step of scd2.define. The new definition is saved, so scd2.stored_form reads the rows as it says. A table
-- from another tool, or from before a change of options, may say the same in another form.
CREATE FUNCTION scd2_engine.fit_rows(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.vet_role_columns(draft);
    PERFORM scd2_engine.vet_clock(draft) WHERE draft.before IS NULL OR draft.outdates_rows;
    PERFORM scd2_engine.follow_definition(draft);
    IF draft.is_empty THEN
        RETURN;
    END IF;

    PERFORM scd2_engine.vet_adopted_ends(draft.target, draft.options) WHERE draft.before IS NULL;
    IF draft.before IS NOT NULL THEN
        PERFORM scd2_engine.rewrite_ends(draft);
        PERFORM scd2_engine.rewrite_flags(draft);
    ELSIF NOT draft.force THEN
        PERFORM scd2_engine.refuse_inclusive_ends(draft) WHERE NOT draft.options ? 'valid_to_offset';
        PERFORM scd2_engine.refuse_other_flags(draft);
        PERFORM scd2_engine.refuse_short_key(draft);
        PERFORM scd2_engine.vet_events(draft);
    END IF;
END $$;
