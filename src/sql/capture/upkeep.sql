-- What other calls do to a target's queue. Each does nothing for a target that has none.

-- Drops a queue, its function, and the triggers of both.
CREATE FUNCTION scd2_engine.drop_queue(queue regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    routine regprocedure := (SELECT t.tgfoid FROM pg_trigger t WHERE t.tgrelid = queue AND t.tgname = 'scd2_queue');
    command text;
BEGIN
    -- In the order in which writers lock them.
    FOR command IN
        SELECT format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid::regclass)
        FROM (SELECT * FROM scd2_engine.triggers_of(queue) UNION ALL SELECT * FROM scd2_engine.source_link(queue)) t
        JOIN pg_class c ON c.oid = t.tgrelid
        WHERE t.tgparentid = 0 AND pg_has_role(c.relowner, 'USAGE') ORDER BY t.tgname
    LOOP
        EXECUTE command;
    END LOOP;
    -- With it go the triggers on tables that have changed hands. The extension's event trigger may sweep meanwhile.
    IF routine IS NOT NULL THEN
        EXECUTE format('DROP TABLE %s CASCADE', queue);
    END IF;
    IF pg_get_function_result(routine) IS NOT NULL THEN
        EXECUTE format('DROP FUNCTION %s', routine);
    END IF;
END $$;

-- Drops the caller's queues whose target is gone, and trigger functions whose queue is.
CREATE FUNCTION scd2_engine.sweep_queues() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    routine regprocedure;
BEGIN
    PERFORM scd2_engine.drop_queue(c.oid)
    FROM pg_class c
    WHERE c.oid = ANY (ARRAY(SELECT d.objid FROM pg_depend d
                             WHERE d.refclassid = 'pg_type'::regclass
                               AND d.refobjid = 'scd2_engine.queue_entry'::regtype
                               AND d.classid = 'pg_class'::regclass))
      AND pg_has_role(c.relowner, 'USAGE') AND has_schema_privilege(c.relnamespace, 'USAGE')
      AND EXISTS (SELECT FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid AND p.proowner = c.relowner
                  WHERE t.tgrelid = c.oid AND t.tgname = 'scd2_queue')
      AND scd2_engine.target_of_queue(c.oid) IS NULL;

    FOR routine IN
        SELECT p.oid FROM pg_proc p
        WHERE p.prosecdef AND p.prorettype = 'trigger'::regtype AND p.prosrc LIKE '%scd2_engine.enqueue_truncation(%'
          AND pg_has_role(p.proowner, 'USAGE') AND has_schema_privilege(p.pronamespace, 'USAGE')
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.refclassid, d.refobjid) = (p.tableoid, p.oid))
    LOOP
        EXECUTE format('DROP FUNCTION %s', routine);
    END LOOP;
END $$;

-- Whether a target has a queue with entries.
CREATE FUNCTION scd2_engine.has_waiting(target regclass) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN scd2_engine.queue_of(target) IS NOT NULL
       AND scd2_engine.as_owner(target, format('SELECT scd2_engine.pending(%L)', target::oid))::bigint > 0;
END $$;

-- Merges what waits, so that the target alone holds all that was captured.
CREATE FUNCTION scd2_engine.merge_waiting(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2.apply(target) WHERE scd2_engine.has_waiting(target);
END $$;

-- Stops capturing, and loses no change.
CREATE FUNCTION scd2_engine.end_capture(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    queue  regclass := scd2_engine.queue_of(target);
    source regclass := scd2_engine.captured_table(queue);
BEGIN
    IF queue IS NULL THEN
        RETURN;
    ELSIF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        PERFORM scd2_engine.fail('feature_not_supported',
            format('target "%s" can stop capturing only under READ COMMITTED', scd2_engine.table_name(target)),
            'Make this call in a transaction of that level.', 'An older snapshot would miss the latest changes.');
    END IF;
    IF scd2_engine.as_owner(target, format('SELECT (scd2_engine.stored_capture(%L)).source', target::oid)) IS NULL THEN
        PERFORM scd2_engine.merge_without_source(target) WHERE scd2_engine.has_waiting(target);
    ELSE
        -- Most of the work is done before writers have to wait.
        PERFORM scd2_engine.merge_waiting(target);
        PERFORM scd2_engine.as_owner(target, format('LOCK TABLE %s', source)) WHERE source IS NOT NULL;
        PERFORM scd2_engine.merge_waiting(target);
    END IF;
    PERFORM scd2_engine.as_owner(target, format('SELECT scd2_engine.drop_queue(%L)', queue::oid));
    PERFORM scd2_engine.as_owner(target, format('DROP TRIGGER scd2_target ON %s', target));
END $$;

-- Carries the rename of a column over to the entries from before a restore, which know it only by name.
CREATE FUNCTION scd2_engine.rename_in_queue(target regclass, old text, new text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.as_owner(target, format(
        'UPDATE %1$s SET shape = (shape::text[])[:1] || array_replace((shape::text[])[2:], %2$L, %3$L) '
        'WHERE %2$L = ANY (shape::text[]) AND (shape::text[])[1] <> ALL (%4$L)',
        queue, old, new, scd2_engine.captured_parts(scd2_engine.captured_table(queue))))
    FROM scd2_engine.queue_of(target) queue WHERE queue IS NOT NULL;
END $$;
