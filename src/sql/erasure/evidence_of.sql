-- The evidence that an erasure or an expiry must reach. It refuses evidence that may be the target's, and that it
-- cannot place or search.
CREATE FUNCTION scd2_engine.evidence_of(target regclass) RETURNS regclass[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key    text[] := (scd2.stored_form(target)).key;
    kept   record;
    tables regclass[] := '{}'::regclass[];
BEGIN
    FOR kept IN SELECT * FROM scd2_engine.evidence_tables() e
                WHERE e.target = evidence_of.target OR e.target IS NULL ORDER BY e.evidence
    LOOP
        IF kept.target IS NULL THEN
            CONTINUE WHEN NOT scd2_engine.columns_of(kept.evidence) @> key
                OR (SELECT count(DISTINCT c.relowner) > 1 FROM pg_class c WHERE c.oid IN (target, kept.evidence));
            RAISE EXCEPTION '% is the evidence of an audit whose target is not known, and may hold values of target %',
                            kept.evidence, target
                USING ERRCODE = 'object_not_in_prerequisite_state',
                      HINT = 'Drop it and its source, or call scd2.forget on it if it holds nothing of this target.';
        ELSIF NOT scd2_engine.columns_of(kept.evidence) @> key THEN
            RAISE EXCEPTION 'the evidence in % lacks a column of the key', kept.evidence
                USING ERRCODE = 'undefined_column', HINT = 'Drop that table.';
        END IF;
        tables := tables || kept.evidence;
    END LOOP;
    RETURN tables;
END $$;
