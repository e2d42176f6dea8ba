CREATE PROCEDURE scd2.erase(target regclass, key_filter text DEFAULT NULL, columns text DEFAULT NULL, force boolean DEFAULT false)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    def       record := scd2_engine.take_turn(target);
    -- A column that was dropped from the target may live on in the journal.
    known     text[] := scd2_engine.columns_of(target) || def.source_columns;
    key       text[] := (scd2.stored_form(target)).key;
    names     text[];
    name      text;
    condition text;
    kept      record;
    steps     text[];
    own       record;
    due       bigint;
    rows      bigint;
BEGIN
    IF (key_filter ~ '\S') IS NOT TRUE THEN
        RAISE EXCEPTION 'key_filter is required'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Say which keys to erase, such as ''id = 42'', or ''true'' for all.';
    END IF;
    condition := scd2_engine.as_owner(target, format(
        $q$SELECT scd2_engine.key_condition(%L, %L, pg_catalog.current_setting('search_path'))$q$, target::oid, key_filter));

    IF columns IS NOT NULL THEN
        names := ARRAY(SELECT scd2_engine.read_name(item, known) FROM unnest(scd2_engine.list_items(columns)) item);
        FOREACH name IN ARRAY coalesce(nullif(names, '{}'), ARRAY[columns]) LOOP
            IF name <> ALL (known) THEN
                RAISE EXCEPTION 'target % has no column "%"', target, name
                    USING ERRCODE = 'undefined_column', HINT = 'List the columns to clear as in SQL: ''email, "Full Name"''.';
            ELSIF name = ANY (key) OR name = scd2_engine.read_name(def.options ->> 'updated_at', known)
                  OR name IN (SELECT r.value FROM jsonb_each_text(def.roles) r) THEN
                RAISE EXCEPTION 'column "%" cannot be erased, because it places the versions of target %', name, target
                    USING ERRCODE = 'invalid_parameter_value', HINT = 'Leave out columns, to erase the keys altogether.';
            END IF;
        END LOOP;
    END IF;

    IF force IS NOT TRUE AND scd2_engine.source_holds(target, condition, names) THEN
        RAISE EXCEPTION 'the source of target % still holds what would be erased', target
            USING ERRCODE = 'object_not_in_prerequisite_state', DETAIL = 'A later run could bring it back.',
                  HINT = 'Erase it in the source first, or pass force => true.';
    END IF;

    FOR kept IN SELECT * FROM scd2_engine.evidence_tables() e WHERE e.target = erase.target OR e.target IS NULL ORDER BY e.evidence LOOP
        IF kept.target IS NULL THEN
            CONTINUE WHEN NOT scd2_engine.columns_of(kept.evidence) @> key
                       OR (SELECT count(DISTINCT c.relowner) > 1 FROM pg_class c WHERE c.oid IN (target, kept.evidence));
            RAISE WARNING '% is the evidence of an audit whose target is not known, and is left as it is', kept.evidence
                USING HINT = 'Drop it and its source, if it may hold these keys.';
        ELSIF NOT scd2_engine.columns_of(kept.evidence) @> key THEN
            RAISE EXCEPTION 'the evidence in % lacks a column of the key', kept.evidence
                USING ERRCODE = 'undefined_column', HINT = 'Drop that table.';
        ELSE
            steps := steps || (scd2_engine.erase_sql(
                kept.evidence,
                format('EXISTS (SELECT FROM (SELECT %s) source WHERE %s)', scd2_engine.key_sql(target, 'source.%1$I'), condition), names)).statement;
        END IF;
    END LOOP;
    steps := steps || scd2_engine.journal_erase_sql(target, def.journal, condition, names);

    own := scd2_engine.erase_sql(target, condition, names);
    due := scd2_engine.as_owner(target, own.due)::bigint;
    -- One statement, so that a filter which reads the target, or a list of requests, picks the same keys everywhere.
    rows := scd2_engine.as_owner(target, format(
        'WITH %s"erased rows" (is_gone) AS (%s) SELECT pg_catalog.count(*) FROM "erased rows" WHERE is_gone',
        (SELECT string_agg(format('"step %s" AS (%s), ', n, step), '') FROM unnest(steps) WITH ORDINALITY s (step, n) WHERE step IS NOT NULL),
        coalesce(own.statement, 'SELECT false')))::bigint;
    IF rows < due THEN
        RAISE EXCEPTION 'only % of % rows of target % could be erased', rows, due, target
            USING ERRCODE = 'triggered_action_exception', DETAIL = 'A trigger kept the others, or they were changed meanwhile.',
                  HINT = 'Disable that trigger for this transaction, and call scd2.erase again.';
    END IF;
    RAISE NOTICE '%: % %', (SELECT c.relname FROM pg_class c WHERE c.oid = target), rows,
                 CASE WHEN columns IS NULL THEN 'deleted' ELSE 'updated' END;
END $$;

COMMENT ON PROCEDURE scd2.erase IS 'removes keys, or some of their values, from a target, its undo journal and its evidence';
