-- Erases from one target, its journals and its evidence. "condition" is SQL over a row that has the target's
-- name. With "columns", only those are cleared.
CREATE FUNCTION scd2_engine.erase_from(target regclass, condition text, columns text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run     scd2.runs := scd2_engine.open_run(target, 'erase');
    own     record := scd2_engine.erase_sql(target, condition, columns);
    steps   text[];
    due     bigint;
    rows    bigint;
BEGIN
    steps := ARRAY(SELECT (scd2_engine.erase_sql(evidence, scd2_engine.picks_sql(target, '%1$I', condition),
                                                 columns)).statement
                   FROM unnest(scd2_engine.evidence_of(target)) evidence);
    steps := steps || ARRAY(
        SELECT (scd2_engine.erase_sql(journal, 'scd2_action OPERATOR(pg_catalog.<>) ''run'' AND ' || condition,
                                      columns, alias => scd2_engine.table_name(target))).statement
        FROM unnest(scd2_engine.journals_of(target)) journal);

    due := scd2_engine.as_owner(target, own.due)::bigint;
    -- One statement, so that a filter which reads the target, or a list of requests, picks the same keys everywhere.
    rows := scd2_engine.write_versions(target, scd2_engine.picked_keys_sql(target, condition),
                                       CASE WHEN columns IS NULL THEN condition END, format(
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
    PERFORM scd2_engine.erase_ranks(target, columns);
    PERFORM scd2_engine.close_run(run, 0, CASE WHEN columns IS NULL THEN 0 ELSE rows END,
                                  CASE WHEN columns IS NULL THEN rows ELSE 0 END);
    RAISE NOTICE '%: % %', scd2_engine.table_name(target), rows,
                 CASE WHEN columns IS NULL THEN 'deleted' ELSE 'updated' END;
END $$;
