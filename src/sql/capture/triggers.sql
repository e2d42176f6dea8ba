-- A target's queue, its trigger function and the triggers on its source. All of this runs as the target's owner.

-- The extension's row trigger, or NULL in the portable edition.
CREATE FUNCTION scd2_engine.trigger_in_c() RETURNS regprocedure LANGUAGE sql STABLE AS $$
    SELECT pg_catalog.to_regprocedure('scd2_engine.queue_change()')
$$;

-- The name of a target's row trigger. Several targets may capture one table.
CREATE FUNCTION scd2_engine.row_trigger_name(capture scd2_engine.capture) RETURNS name
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'scd2_capture_' || capture.queue::oid
$$;

-- The part of a trigger function that queues a changed row. The statements that name the queue or the key are planned
-- only while those are as they were, so nothing in it can fail after a migration.
CREATE FUNCTION scd2_engine.queue_row_sql(capture scd2_engine.capture, context text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model CONSTANT text := 'CASE WHEN false THEN NEW END';
    image CONSTANT text := 'CASE WHEN TG_RELID = scd2_engine.planned_plain(%1$s) THEN %2$s::text '
                           'ELSE scd2_engine.image_of(%2$s) END';
    key   record;
BEGIN
    SELECT array_agg(a.attname) AS names, array_agg(format_type(a.atttypid, NULL)) AS types,
           string_agg(format('OLD.%I', a.attname), ', ') AS old, string_agg(format('NEW.%I', a.attname), ', ') AS new
    INTO key FROM pg_attribute a WHERE a.attrelid = capture.source AND a.attname = ANY (capture.key);
    -- The first IF is a shortcut for the commonest change. It writes what the rest would, with fewer expressions.
    RETURN format($sql$
    IF TG_OP = 'UPDATE' AND TG_RELID = scd2_engine.planned_key(%1$s, %2$L, %3$L)
       AND TG_RELID = scd2_engine.planned_plain(%1$s) AND TG_RELID = scd2_engine.planned_immediate(%1$s)
       AND TG_RELID <> scd2_engine.planned_queue(%1$s, %6$L, %7$L) AND TG_RELID <> scd2_engine.planned_target(%7$L) THEN
        IF age(OLD.xmin) > 0 AND ROW(%4$s)::record *= ROW(%5$s)::record THEN
            INSERT INTO %7$s (kind, shape, context, image)
            VALUES ('U', CASE WHEN TG_RELID = scd2_engine.planned_table(%1$s) THEN scd2_engine.planned_shape(%1$s) END,
                    %8$s, NEW::text);
            RETURN NULL;
        END IF;
    END IF;

    shape := CASE WHEN TG_RELID = scd2_engine.planned_table(%1$s) THEN scd2_engine.planned_shape(%1$s) END;
    IF TG_OP <> 'INSERT' THEN
        IF age(OLD.xmin) <= 0 AND scd2_engine.is_own_row(OLD.xmin) THEN
            went := 'R';
        ELSIF TG_OP = 'UPDATE' AND TG_RELID = scd2_engine.planned_key(%1$s, %2$L, %3$L) THEN
            went := CASE WHEN ROW(%4$s)::record *<> ROW(%5$s)::record THEN 'D' END;
        ELSE
            went := 'D';
        END IF;
    END IF;

    IF TG_RELID <> scd2_engine.planned_queue(%1$s, %6$L, %7$L)
       AND TG_RELID <> scd2_engine.planned_target(%7$L) THEN
        IF went IS NOT NULL THEN
            INSERT INTO %7$s (kind, shape, context, image, seen) VALUES (went, shape, %8$s, %10$s, %12$s);
        END IF;
        IF TG_OP <> 'DELETE' THEN
            INSERT INTO %7$s (kind, shape, context, image, seen) VALUES (%9$s, shape, %8$s, %11$s, %12$s);
        END IF;
    ELSE
        PERFORM scd2_engine.enqueue(queue, went, shape, %8$s, CASE WHEN went IS NOT NULL THEN %10$s END, %12$s),
                scd2_engine.enqueue(queue, %9$s, shape, %8$s, %11$s, %12$s)
        FROM scd2_engine.queue_of_trigger(TG_RELID, TG_NAME) queue;
    END IF;$sql$,
        model, key.names, key.types, key.old, key.new, scd2_engine.row_trigger_name(capture),
        capture.queue, context, $sql$CASE WHEN went IS NULL AND TG_OP = 'UPDATE' THEN 'U' ELSE 'I' END::"char"$sql$,
        format(image, model, 'OLD'), format(image, model, 'NEW'),
        format('CASE WHEN TG_RELID = scd2_engine.planned_immediate(%s) THEN NULL ELSE pg_current_snapshot() END',
               model));
END $$;

-- The body of a target's trigger function. With the extension it serves only TRUNCATE.
CREATE FUNCTION scd2_engine.trigger_body(capture scd2_engine.capture) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    context text := (SELECT coalesce('ARRAY[' || string_agg(format('nullif(current_setting(%L, true), '''')',
                                                                   c.setting),
                                                            ', ' ORDER BY c.place) || ']', 'NULL')
                     FROM scd2_engine.context_of(capture.options) c);
BEGIN
    RETURN format($sql$
DECLARE
    shape text;
    went  "char";
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM scd2_engine.enqueue_truncation(TG_RELID, TG_NAME, %s);
        RETURN NULL;
    END IF;%s
    RETURN NULL;
END$sql$, context, CASE WHEN scd2_engine.trigger_in_c() IS NULL THEN scd2_engine.queue_row_sql(capture, context) END);
END $$;

-- Makes or replaces that function. Its settings make the text of a row the same in any session.
CREATE FUNCTION scd2_engine.put_trigger_function(signature text, body text) RETURNS regprocedure
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format($sql$
        CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
        SET search_path = pg_catalog, pg_temp SET DateStyle = ISO SET IntervalStyle = postgres
        SET extra_float_digits = 1 SET TimeZone = 'UTC' SET bytea_output = hex
        AS %L$sql$, signature, body);
    IF scd2_engine.trigger_in_c() IS NOT NULL THEN
        EXECUTE format('ALTER FUNCTION %s DEPENDS ON EXTENSION scd2', signature);
    END IF;
    RETURN signature::regprocedure;
END $$;

-- Gives a target an empty queue, and a trigger function of the same name.
CREATE FUNCTION scd2_engine.create_queue(INOUT capture scd2_engine.capture)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schema text := (SELECT c.relnamespace::regnamespace FROM pg_class c WHERE c.oid = capture.target);
    stem   text := capture.name;
    name   text;
BEGIN
    PERFORM scd2_engine.sweep_queues();
    WHILE octet_length(stem) > 49 LOOP
        stem := left(stem, -1);
    END LOOP;
    -- A target that was renamed keeps the name of its queue.
    FOR attempt IN 0 .. 999 LOOP
        name := format('%s.%I', schema, concat(stem, '__queue', nullif(attempt, 0)));
        EXIT WHEN num_nulls(to_regclass(name), to_regprocedure(name || '()')) = 2;
    END LOOP;

    -- It is nearly empty after each run, so a share of its rows is no measure for vacuuming it.
    EXECUTE format($sql$
        CREATE TABLE %1$s OF scd2_engine.queue_entry (
            xact DEFAULT pg_current_xact_id(), began DEFAULT now(), at DEFAULT clock_timestamp()
        ) USING heap WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
        ALTER TABLE %1$s REPLICA IDENTITY FULL;
        COMMENT ON TABLE %1$s IS 'scd2: captured changes that wait for a merge'$sql$, name);
    capture.queue := name;
    stem := scd2_engine.name_beside(capture.queue, '_seq');
    EXECUTE format('CREATE SEQUENCE %2$s OWNED BY %1$s.place; ALTER TABLE %1$s ALTER place SET DEFAULT nextval(%2$L)',
                   name, stem);

    capture.routine := scd2_engine.put_trigger_function(name || '()', scd2_engine.trigger_body(capture));
    IF EXISTS (SELECT FROM pg_trigger t WHERE t.tgrelid = capture.target AND t.tgname = 'scd2_target') THEN
        EXECUTE format('DROP TRIGGER scd2_target ON %s', capture.target);
    END IF;
    EXECUTE format($sql$
        CREATE TRIGGER scd2_queue AFTER UPDATE ON %1$s FOR EACH ROW WHEN (false) EXECUTE FUNCTION %1$s(%3$L, %4$L);
        CREATE TRIGGER scd2_target AFTER TRUNCATE ON %2$s WHEN (false)
        EXECUTE FUNCTION suppress_redundant_updates_trigger(%3$L, %4$L);
        GRANT SELECT (place) ON %1$s TO pg_monitor$sql$,
        name, capture.target, gen_random_uuid(), md5(current_user));
END $$;

-- Takes back what default privileges, or a GRANT on a whole schema, gave on a queue, its sequence and its function.
CREATE FUNCTION scd2_engine.close_queue(capture scd2_engine.capture) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', o.name,
                               CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM (SELECT c.oid::regclass::text, c.relowner, c.relacl FROM pg_class c
              WHERE c.oid IN (capture.queue, pg_get_serial_sequence(capture.queue::text, 'place')::regclass)
              UNION ALL
              SELECT 'FUNCTION ' || capture.routine, p.proowner, coalesce(p.proacl, acldefault('f', p.proowner))
              FROM pg_proc p WHERE p.oid = capture.routine) o (name, owner, acl), aclexplode(o.acl) a
        WHERE a.grantee <> o.owner
    LOOP
        EXECUTE command;
    END LOOP;
END $$;

-- The triggers that write a queue, on whichever tables, with their copies on partitions.
CREATE FUNCTION scd2_engine.triggers_of(queue regclass) RETURNS SETOF pg_trigger
LANGUAGE plpgsql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT t.* FROM pg_trigger made, unnest(scd2_engine.captured_parts(made.tgrelid)) part,
         LATERAL (SELECT * FROM pg_trigger c WHERE c.tgrelid = part AND c.tgname = made.tgname OFFSET 0) t
    WHERE made.tgname ~ '^scd2_capture_' AND (t.oid = made.oid OR t.tgparentid <> 0) AND made.oid = ANY (ARRAY(
        SELECT d.objid FROM pg_depend d
        WHERE d.classid = 'pg_trigger'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = queue));
END $$;

-- The commands that make one of them. Its condition is always true, and ties it to the queue. A constraint trigger
-- would do that too, but stays on a partition that is detached.
CREATE FUNCTION scd2_engine.trigger_sql(queue regclass, relation regclass, name name, event text, call text)
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('CREATE TRIGGER %1$I %2$s WHEN (%3$L::regclass IS NOT NULL) EXECUTE FUNCTION %4$s; '
                  'ALTER TABLE %5$s ENABLE ALWAYS TRIGGER %1$I', name, format(event, relation), queue, call, relation)
$$;

-- Gives the source the triggers that its definition calls for. Where it has them, this makes no writer wait.
CREATE FUNCTION scd2_engine.put_triggers(capture scd2_engine.capture) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    body      text := scd2_engine.trigger_body(capture);
    parts     oid[] := scd2_engine.captured_parts(capture.source);
    for_rows  regprocedure := coalesce(scd2_engine.trigger_in_c(), capture.routine);
    name      name := scd2_engine.row_trigger_name(capture);
    -- For the C: the key's columns, an empty string, and the settings.
    arguments text[] := capture.key || ''::text
                        || ARRAY(SELECT c.setting FROM scd2_engine.context_of(capture.options) c ORDER BY c.place);
    packed    bytea := (SELECT string_agg(convert_to(a, getdatabaseencoding()) || decode('00', 'hex'), '')
                        FROM unnest(arguments) a);
    present   pg_trigger[] := ARRAY(SELECT t FROM scd2_engine.triggers_of(capture.queue) t);
    command   text;
BEGIN
    PERFORM scd2_engine.put_trigger_function(capture.routine::text, body)
    FROM pg_proc p WHERE p.oid = capture.routine AND p.prosrc <> body;

    FOR command IN
        WITH stale AS (
            SELECT * FROM unnest(present) t
            WHERE t.tgparentid = 0 AND CASE WHEN t.tgname ~ '_truncate$' THEN t.tgrelid <> ALL (parts)
                ELSE (t.tgrelid, t.tgfoid, t.tgargs) <> (capture.source::oid, for_rows::oid, packed) END
        ),
        kept AS (SELECT * FROM unnest(present) t WHERE t.oid NOT IN (SELECT s.oid FROM stale s))
        SELECT c.command FROM (
            SELECT 1, format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %I', t.tgrelid::regclass, t.tgname)
            FROM kept t WHERE t.tgenabled <> 'A' AND t.tgrelid = ANY (parts)
            UNION ALL
            -- A detached partition may be another's by now. Its trigger writes nothing.
            SELECT 2, format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid::regclass)
            FROM stale t JOIN pg_class r ON r.oid = t.tgrelid WHERE pg_has_role(r.relowner, 'USAGE')
            UNION ALL
            SELECT 3, scd2_engine.trigger_sql(capture.queue, capture.source, name,
                'AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW',
                format('%s(%s)', for_rows::regproc,
                       (SELECT string_agg(quote_literal(a), ', ') FROM unnest(arguments) a)))
            WHERE NOT EXISTS (SELECT FROM kept t WHERE t.tgrelid = capture.source AND t.tgname !~ '_truncate$')
            UNION ALL
            -- Partitions do not inherit this one.
            SELECT 4, scd2_engine.trigger_sql(capture.queue, r.oid, name || '_truncate', 'BEFORE TRUNCATE ON %s',
                                              capture.routine::text)
            FROM pg_class r
            WHERE r.oid = ANY (parts) AND r.relkind = 'r'
              AND r.oid NOT IN (SELECT t.tgrelid FROM kept t WHERE t.tgname ~ '_truncate$')
            UNION ALL
            SELECT 5, format('%sCREATE TRIGGER %I AFTER TRUNCATE ON %s WHEN (%L::regclass IS NULL) EXECUTE FUNCTION %s',
                             'DROP TRIGGER ' || quote_ident(link.tgname) || ' ON ' || link.tgrelid::regclass || '; ',
                             'scd2_source_' || capture.queue::oid, capture.source, capture.queue, capture.routine)
            FROM scd2_engine.source_link(capture.queue) link WHERE link.tgrelid IS DISTINCT FROM capture.source
        ) c (step, command) ORDER BY c.step
    LOOP
        EXECUTE command;
    END LOOP;
END $$;

-- Refuses a source whose rows the target's owner may not all see, or on which it cannot keep triggers.
CREATE FUNCTION scd2_engine.require_own_source(capture scd2_engine.capture) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('insufficient_privilege',
        format('strategy "capture" needs the owner of target "%s" to own %s', capture.name, c.oid::regclass),
        CASE WHEN c.oid = capture.queue
             THEN format('Hand it over: ALTER TABLE %1$s OWNER TO %3$I; ALTER FUNCTION %2$s OWNER TO %3$I.',
                         capture.queue, capture.routine, current_user)
             ELSE 'Give both the same owner, or use strategy => ''check''.' END)
    FROM pg_class c
    WHERE c.oid = ANY (scd2_engine.captured_parts(capture.source) || capture.queue::oid)
      AND NOT pg_has_role(c.relowner, 'USAGE');
    IF row_security_active(capture.source) THEN
        PERFORM scd2_engine.fail('insufficient_privilege',
            format('row security on source %s applies to role "%s"', capture.source, current_user),
            'Work as a role with BYPASSRLS, or give the source NO FORCE ROW LEVEL SECURITY.',
            'Hidden rows would look deleted.');
    END IF;
END $$;

-- Makes what a target lacks of queue and triggers.
CREATE FUNCTION scd2_engine.equip(INOUT capture scd2_engine.capture)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.require_own_source(capture);
    IF capture.queue IS NULL THEN
        capture := scd2_engine.create_queue(capture);
    END IF;
    PERFORM scd2_engine.close_queue(capture), scd2_engine.put_triggers(capture);
END $$;

-- Comes before each run that writes, under the definition's settings. It follows renames of the source and of its
-- columns, and restores the triggers. It says whether that has changed the definition.
CREATE FUNCTION scd2_engine.mend_capture(target regclass, OUT is_redefined boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    capture scd2_engine.capture := scd2_engine.stored_capture(target);
    renamed record;
BEGIN
    is_redefined := false;
    IF capture.source IS NULL THEN
        RETURN;
    END IF;
    PERFORM scd2_engine.vet_captured_kind(capture);
    EXECUTE format('LOCK TABLE %s IN ACCESS SHARE MODE', capture.source);

    -- A column's number tells a rename from a drop, but only in the table that had that number.
    FOR renamed IN
        SELECT known.value ->> 0 AS old, a.attname AS new
        FROM jsonb_each(capture.state #> '{capture,columns}') known
        JOIN pg_attribute a ON a.attrelid = capture.source AND a.attnum = known.key::int AND NOT a.attisdropped
        WHERE capture.state #>> '{capture,table}' = capture.source::oid::text
          AND capture.state -> 'columns' ? (known.value ->> 0) AND NOT capture.state -> 'columns' ? a.attname
          AND NOT EXISTS (SELECT FROM pg_attribute b WHERE b.attrelid = a.attrelid AND b.attname = known.value ->> 0)
        ORDER BY a.attnum
    LOOP
        CALL scd2.rename_column(target, quote_ident(renamed.old), quote_ident(renamed.new));
        RAISE NOTICE '%: column "%" is renamed to "%", as in the source', capture.name, renamed.old, renamed.new;
        capture := scd2_engine.stored_capture(target);
        is_redefined := true;
    END LOOP;
    IF to_regclass(capture.options ->> 'source') IS NULL THEN
        PERFORM scd2.set_option(target, 'source', scd2_engine.qualified(capture.source));
        is_redefined := true;
    END IF;
    PERFORM scd2_engine.equip(capture);
END $$;
