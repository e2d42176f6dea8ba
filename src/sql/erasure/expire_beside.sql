-- SQL for the time of a row in the evidence of an audit's source. A row without one is as old as the run.
CREATE FUNCTION scd2_engine.evidence_time_sql(evidence regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' AS $$
BEGIN
    RETURN (SELECT coalesce(scd2_engine.expression_sql(t.options ->> 'updated_at', scd2_engine.columns_of(evidence)),
                            format('%L::timestamptz', timestamptz '2000-01-01 00:00+00'
                                                      + (t.state #>> '{replay,as_of}' || ' us')::interval))
            FROM scd2.targets t
            WHERE t.state ? 'replay' AND evidence IN (SELECT scd2_engine.named_relations(t.options ->> 'source'))
            LIMIT 1);
END $$;

-- Runs a join of tables that may have no statistics, for which a nested loop would be quadratic.
CREATE FUNCTION scd2_engine.run_without_loops(statement text) RETURNS void
LANGUAGE plpgsql SET enable_nestloop = off SET jit = off AS $$
BEGIN
    EXECUTE statement;
END $$;

-- Takes what has just expired out of a target's journals and evidence. "is_old" picks the expired versions, and
-- "earliest" is the limit as SQL.
--
-- Those tables also hold a version as it was before it ended, and source rows, which have no end. Such a row has
-- expired if it is from before the limit, and older than all that is left of its key.
CREATE FUNCTION scd2_engine.expire_beside(target regclass, is_old text, earliest text, cutoff timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form      record := scd2.stored_form(target);
    journal   regclass := scd2_engine.journal_of(target);
    key       text := scd2_engine.name_list(form.key);
    same_key  text;
    relation  regclass;
    row_time  text;
    is_source boolean;
    is_entry  text;
BEGIN
    SELECT string_agg(scd2_engine.same_key_sql(format('source.%I::%s', a.attname, base),
                                               format('"left over".%I::%s', a.attname, base), a.atttypid), ' AND ')
    INTO same_key FROM pg_attribute a, format_type(scd2_engine.base_type(a.atttypid), -1) base
    WHERE a.attrelid = target AND a.attname = ANY (form.key);

    FOREACH relation IN ARRAY scd2_engine.journals_of(target) || scd2_engine.evidence_of(target) LOOP
        row_time := scd2_engine.evidence_time_sql(relation);
        is_source := row_time IS NOT NULL;
        is_entry := CASE WHEN scd2_engine.is_journal(relation) THEN 'scd2_action OPERATOR(pg_catalog.<>) ''run'''
                         ELSE 'true' END;
        BEGIN
            PERFORM scd2_engine.as_owner(target, format('DELETE FROM %s WHERE (%s) AND %s',
                                                        scd2_engine.qualified_name(relation), is_old, is_entry))
            WHERE NOT is_source;
            PERFORM scd2_engine.as_owner(target, format('SELECT scd2_engine.run_without_loops(%L)', format($sql$
                DELETE FROM %1$s WHERE ctid IN (
                    SELECT "row place"
                    FROM (SELECT ctid AS "row place", %2$s, %3$s AS "row time" FROM %1$s source WHERE %8$s) source
                    WHERE "row time" OPERATOR(pg_catalog.<) %4$s AND NOT EXISTS (
                        SELECT FROM (SELECT %2$s, %5$s AS "row time" FROM %6$s) "left over"
                        WHERE "left over"."row time" OPERATOR(pg_catalog.<) %4$s AND %7$s
                          AND "left over"."row time" OPERATOR(pg_catalog.<=) source."row time"))$sql$,
                scd2_engine.qualified_name(relation), key, coalesce(row_time, form.valid_from), earliest,
                form.valid_from, scd2_engine.qualified_name(target), same_key, is_entry)));
        EXCEPTION WHEN undefined_column OR undefined_function OR cannot_coerce THEN
            RAISE EXCEPTION 'cannot tell which rows of % have expired with those of target %', relation, target
                USING ERRCODE = 'object_not_in_prerequisite_state',
                      DETAIL = format('Reading it gives: %s.', SQLERRM), HINT = 'Drop that table.';
        END;
        PERFORM scd2_engine.amend(relation, expired_before => cutoff) FROM scd2.targets t WHERE t.target = relation;
    END LOOP;

    -- An undo would bring back marks from before the limit was set.
    PERFORM scd2_engine.as_owner(target, format('SELECT scd2_engine.forbid_undo(%L)', journal::oid))
    WHERE journal IS NOT NULL;
END $$;
