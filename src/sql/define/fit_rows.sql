-- The last step of scd2.define. The new definition is saved, so scd2.stored_form reads the rows as it says. A table
-- from another tool, or from before a change of options, may say the same in another form.
CREATE FUNCTION scd2_engine.fit_rows(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.vet_role_columns(draft);
    IF draft.before IS NOT NULL THEN
        PERFORM scd2_engine.warn_of_views(draft);
    END IF;
    IF draft.is_empty THEN
        RETURN;
    END IF;

    IF draft.before IS NOT NULL THEN
        PERFORM scd2_engine.rewrite_ends(draft);
        PERFORM scd2_engine.rewrite_flags(draft);
    ELSIF NOT draft.force THEN
        PERFORM scd2_engine.refuse_inclusive_ends(draft) WHERE NOT draft.options ? 'valid_to_offset';
        PERFORM scd2_engine.refuse_other_flags(draft);
        PERFORM scd2_engine.vet_events(draft);
    END IF;
END $$;

-- Views spell out the stored form, and do not follow when it changes.
CREATE FUNCTION scd2_engine.warn_of_views(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    views text := scd2_engine.views_on(draft.target, scd2_engine.roles_of(draft.options) ->> 'valid_to');
BEGIN
    IF views IS NOT NULL AND EXISTS (
        SELECT FROM scd2_engine.options() o
        WHERE CASE WHEN o.name IN ('column_names', 'hard_deletes', 'valid_to_offset')
                       THEN scd2_engine.outdates_rows(o, draft.before, draft.options)
                   WHEN o.name IN ('valid_to_current', 'flag_values', 'time_zone')
                       THEN draft.before -> o.name IS DISTINCT FROM draft.options -> o.name END)
    THEN
        RAISE WARNING 'views on target "%" may read its rows in their old form: %', draft.name, views
            USING DETAIL = 'How an open version, an end or a deletion is stored has changed.',
                  HINT = 'Call scd2.create_views and scd2.create_timeline again, and check views of your own.';
    END IF;
END $$;
