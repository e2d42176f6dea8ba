-- The journals that an erasure or an expiry must reach: the target's own, and the strays of its name. It refuses a
-- stray that it cannot search. Another role's table is never written, since its triggers would run as the target's
-- owner.
CREATE FUNCTION scd2_engine.journals_of(target regclass) RETURNS regclass[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    journals regclass[] := array_remove(ARRAY[scd2_engine.reopen_journal(target)], NULL);
    needed   text[] := (scd2.stored_form(target)).key || 'scd2_run'::text;
    stray    record;
BEGIN
    FOR stray IN SELECT * FROM scd2_engine.stray_journals(target) LOOP
        IF NOT (stray.has_same_owner AND scd2_engine.columns_of(stray.journal) @> needed) THEN
            RAISE EXCEPTION '% is a journal that belongs to no target, and may hold values of target %',
                            stray.journal, target
                USING ERRCODE = 'object_not_in_prerequisite_state',
                      DETAIL = CASE WHEN stray.has_same_owner THEN 'It does not have the target''s key.'
                                    ELSE 'It belongs to another role.' END,
                      HINT = 'Drop it, or rename it if it holds nothing of this target.';
        END IF;
        journals := journals || stray.journal;
    END LOOP;
    RETURN journals;
END $$;
