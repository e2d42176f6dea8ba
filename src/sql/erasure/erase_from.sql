-- Erases from one target, its undo journals and its evidence. "condition" is SQL over a row that has the target's
-- name. With "columns", only those are cleared.
CREATE FUNCTION scd2_engine.erase_from(target regclass, condition text, columns text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changed regclass[] := scd2_engine.journals_of(target);
    journal regclass;
    key     text[] := (scd2.stored_form(target)).key;
    own     record := scd2_engine.erase_sql(target, condition, columns);
    kept    record;
    steps   text[];
    due     bigint;
    rows    bigint;
BEGIN
    FOR kept IN SELECT * FROM scd2_engine.evidence_tables() e
                WHERE e.target = erase_from.target OR e.target IS NULL ORDER BY e.evidence
    LOOP
        IF kept.target IS NULL THEN
            CONTINUE WHEN NOT scd2_engine.columns_of(kept.evidence) @> key
                OR (SELECT count(DISTINCT c.relowner) > 1 FROM pg_class c WHERE c.oid IN (target, kept.evidence));
            RAISE WARNING '% is the evidence of an audit whose target is not known, and is left as it is', kept.evidence
                USING HINT = 'Drop it and its source, if it may hold these keys.';
        ELSIF NOT scd2_engine.columns_of(kept.evidence) @> key THEN
            RAISE EXCEPTION 'the evidence in % lacks a column of the key', kept.evidence
                USING ERRCODE = 'undefined_column', HINT = 'Drop that table.';
        ELSE
            steps := steps || (scd2_engine.erase_sql(kept.evidence, scd2_engine.picks_sql(target, '%1$I', condition),
                                                     columns)).statement;
        END IF;
    END LOOP;
    FOREACH journal IN ARRAY changed LOOP
        steps := steps || scd2_engine.journal_erase_sql(target, journal, condition, columns);
    END LOOP;
    -- A stray may be from a definition that had another key, or other names for its columns.
    FOR journal IN SELECT s.journal FROM scd2_engine.stray_journals(target) s LOOP
        RAISE WARNING '% is an undo journal that belongs to no target', journal
            USING DETAIL = CASE WHEN journal <> ALL (changed) THEN 'It is left as it is.'
                                ELSE 'It is erased from too, as far as it has the target''s columns.' END,
                  HINT = 'Drop it.';
    END LOOP;

    due := scd2_engine.as_owner(target, own.due)::bigint;
    -- One statement, so that a filter which reads the target, or a list of requests, picks the same keys everywhere.
    rows := scd2_engine.delete_versions(target, CASE WHEN columns IS NULL THEN condition END, format(
        'WITH %s"erased rows" (is_gone) AS (%s) SELECT pg_catalog.count(*) FROM "erased rows" WHERE is_gone',
        (SELECT string_agg(format('"step %s" AS (%s), ', n, step), '')
         FROM unnest(steps) WITH ORDINALITY s (step, n) WHERE step IS NOT NULL),
        coalesce(own.statement, 'SELECT false')))::bigint;
    IF rows < due THEN
        RAISE EXCEPTION 'only % of % rows of target % could be erased', rows, due, target
            USING ERRCODE = 'triggered_action_exception',
                  DETAIL = 'A trigger kept the others, or they were changed meanwhile.',
                  HINT = 'Disable that trigger for this transaction, and call scd2.erase again.';
    END IF;
    RAISE NOTICE '%: % %', scd2_engine.table_name(target), rows,
                 CASE WHEN columns IS NULL THEN 'deleted' ELSE 'updated' END;
END $$;
