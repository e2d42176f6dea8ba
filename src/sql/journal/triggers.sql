-- The triggers that write a journal's entries. Whatever changes a target by SQL is noted by them: as part of the run
-- that is at work, or under keep_past as an edit. Only the extension's bulk path writes entries by itself.
--
-- Whoever may write the target must be able to fire them, so their function has the rights of its owner. There is one
-- for each target, named like the journal. It outlives updates of scd2, and so only passes the work on.

-- The function of a table's triggers, or NULL.
CREATE FUNCTION scd2_engine.trigger_function(relation regclass) RETURNS regprocedure
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT min(g.tgfoid) FROM pg_trigger g JOIN pg_proc p ON p.oid = g.tgfoid
            WHERE g.tgrelid = relation AND starts_with(g.tgname, 'scd2_journal_')
              AND strpos(p.prosrc, 'scd2_engine.entries_of_statement') > 0);
END $$;

-- Creates that function.
CREATE FUNCTION scd2_engine.create_trigger_function(journal regclass) RETURNS regprocedure
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text := scd2_engine.qualified_name(journal);
BEGIN
    PERFORM scd2_engine.drop_idle_function(name);
    IF to_regprocedure(name || '()') IS NOT NULL THEN
        name := scd2_engine.free_name_beside(journal, '');
    END IF;
    EXECUTE format($sql$
        CREATE FUNCTION %s() RETURNS trigger
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $body$
DECLARE
    statement text;
    entries   bigint;
BEGIN
    IF to_regnamespace('scd2_engine') IS NOT NULL THEN
        statement := scd2_engine.entries_of_statement(TG_RELID, TG_WHEN, TG_LEVEL, TG_OP);
    END IF;
    IF statement IS NOT NULL THEN
        EXECUTE statement USING OLD, NEW;
        GET DIAGNOSTICS entries = ROW_COUNT;
        PERFORM scd2_engine.count_entries(TG_RELID, TG_OP, entries);
    END IF;
    RETURN NULL;
END $body$ $sql$, name);
    PERFORM scd2_engine.make_private('FUNCTION ' || name || '()', p.proacl, p.proowner)
    FROM pg_proc p WHERE p.oid = to_regprocedure(name || '()');
    RETURN to_regprocedure(name || '()');
END $$;

-- Drops such a function by its qualified name, if no trigger uses it.
CREATE FUNCTION scd2_engine.drop_idle_function(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_proc p
               WHERE p.oid = to_regprocedure(name || '()') AND strpos(p.prosrc, 'scd2_engine.entries_of_statement') > 0
                 AND pg_has_role(p.proowner, 'USAGE')
                 AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.refclassid, d.refobjid) = (p.tableoid, p.oid))) THEN
        EXECUTE format('DROP FUNCTION %s()', name);
    END IF;
END $$;

-- Drops a target's triggers, with their function.
CREATE FUNCTION scd2_engine.drop_triggers(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    routine regprocedure := scd2_engine.trigger_function(target);
BEGIN
    IF routine IS NOT NULL THEN
        EXECUTE format('DROP FUNCTION %s CASCADE', routine);
    END IF;
END $$;

-- Creates one trigger anew.
CREATE FUNCTION scd2_engine.create_trigger(relation regclass, event text, routine regprocedure) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command text := format('CREATE TRIGGER scd2_journal_%s %s ON %s ', event,
                           CASE event WHEN 'edit' THEN 'BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE'
                                      ELSE 'AFTER ' || event END, relation);
BEGIN
    IF EXISTS (SELECT FROM pg_trigger g WHERE g.tgrelid = relation AND g.tgname = 'scd2_journal_' || event) THEN
        EXECUTE format('DROP TRIGGER scd2_journal_%s ON %s', event, relation);
    END IF;
    EXECUTE concat(command, CASE event WHEN 'insert' THEN 'REFERENCING NEW TABLE scd2_new'
                                       WHEN 'update' THEN 'REFERENCING OLD TABLE scd2_old NEW TABLE scd2_new'
                                       WHEN 'delete' THEN 'REFERENCING OLD TABLE scd2_old' END,
                   ' EXECUTE FUNCTION ', routine);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER scd2_journal_%s', relation, event);
EXCEPTION WHEN feature_not_supported THEN
    -- A hypertable may have no transition tables, and no trigger that is always enabled.
    EXECUTE concat(command, CASE WHEN event <> 'edit' THEN 'FOR EACH ROW' END, ' EXECUTE FUNCTION ', routine);
END $$;

-- Gives a target the triggers that it lacks. A statement fires only those of the table that it names, so partitions
-- and children get them too. If the target's own were missing, edits may have gone unseen, and the past begins anew.
CREATE FUNCTION scd2_engine.fit_triggers(target regclass, journal regclass, keeps_past boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    routine    regprocedure := scd2_engine.trigger_function(target);
    known_from timestamptz := (scd2_engine.journal_start(journal)).known_from;
    has_gap    boolean := false;
    has_parts  boolean := keeps_past AND scd2_engine.has_had_parts(target, journal);
    has_hole   boolean := false;
    lacking    record;
    has_rows   boolean;
BEGIN
    IF known_from IS NOT NULL AND NOT keeps_past THEN
        PERFORM scd2_engine.drop_triggers(target);
        routine := NULL;
    ELSIF known_from IS NOT NULL AND has_parts THEN
        has_hole := scd2_engine.parts_left_hole(target, journal);
    END IF;
    routine := coalesce(routine, scd2_engine.create_trigger_function(journal));
    FOR lacking IN
        SELECT c.oid::regclass AS relation, event
        FROM unnest(scd2_engine.parts_of(target)) part JOIN pg_class c ON c.oid = part,
             unnest('{edit,insert,update,delete}'::text[]) event
        WHERE (event <> 'edit' OR keeps_past) AND c.relkind IN ('r', 'p') AND pg_has_role(c.relowner, 'USAGE')
          AND c.relnamespace::regnamespace::text <> '_timescaledb_internal'
          AND NOT EXISTS (SELECT FROM pg_trigger g
                          WHERE g.tgrelid = c.oid AND g.tgname = ('scd2_journal_' || event)::name AND g.tgfoid = routine
                            AND (g.tgenabled = 'A' OR g.tgenabled = 'O' AND EXISTS (
                                     SELECT FROM pg_extension e WHERE e.extname = 'timescaledb')))
    LOOP
        PERFORM scd2_engine.create_trigger(lacking.relation, lacking.event, routine);
        has_gap := has_gap OR lacking.relation = target;
    END LOOP;
    PERFORM scd2_engine.note_parts(target, journal, true) WHERE has_parts;

    IF keeps_past AND known_from IS NOT NULL AND has_gap THEN
        RAISE WARNING 'the past of target "%" begins anew, because a trigger of its journal was disabled or dropped',
                      scd2_engine.table_name(target)
            USING DETAIL = format('Edits may have gone unseen. The earlier entries are still in %s.', journal);
    ELSIF has_hole THEN
        RAISE WARNING 'the past of target "%" begins anew, because rows of a partition came or went unseen',
                      scd2_engine.table_name(target)
            USING DETAIL = format('The earlier entries are still in %s.', journal);
    ELSIF keeps_past = (known_from IS NOT NULL) THEN
        RETURN;
    END IF;
    EXECUTE format('SELECT EXISTS (SELECT FROM %s)', target) INTO has_rows;
    EXECUTE format($sql$UPDATE %s SET scd2_written_at = $1, scd2_facts = scd2_facts || $2
                        WHERE scd2_action = 'run' AND scd2_run = 0$sql$, journal)
    USING CASE WHEN NOT keeps_past THEN NULL
               WHEN has_rows OR scd2_engine.last_writing_run(target) > 0 THEN clock_timestamp()
               ELSE '-infinity' END,
          CASE WHEN keeps_past THEN jsonb_build_object('after_run', scd2_engine.last_writing_run(target))
               ELSE '{}' END;
END $$;

-- The target that a table is, or is a part of, with its journal and the head of its latest run.
CREATE FUNCTION scd2_engine.journal_above(
    relation regclass,
    OUT target regclass, OUT journal regclass, OUT keeps_past boolean,
    OUT run_id bigint, OUT is_at_work boolean, OUT last_position bigint, OUT facts jsonb
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    target := relation;
    LOOP
        journal := scd2_engine.journal_of(target);
        EXIT WHEN journal IS NOT NULL;
        target := (SELECT i.inhparent FROM pg_inherits i WHERE i.inhrelid = target ORDER BY i.inhseqno LIMIT 1);
        IF target IS NULL THEN
            RETURN;
        END IF;
    END LOOP;
    keeps_past := (SELECT t.options ? 'keep_past' FROM scd2.targets t WHERE t.target = journal_above.target);
    IF has_table_privilege(journal, 'SELECT') THEN
        EXECUTE format($sql$SELECT scd2_run, scd2_run > 0 AND scd2_written_at IS NULL, scd2_position, scd2_facts
                            FROM %s WHERE scd2_action = 'run' ORDER BY scd2_run DESC LIMIT 1$sql$, journal)
        INTO run_id, is_at_work, last_position, facts;
    END IF;
END $$;

-- What a trigger does first. Returns the INSERT that notes its statement's rows, or NULL.
CREATE FUNCTION scd2_engine.entries_of_statement(relation regclass, timing text, level text, operation text)
RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    head     record := scd2_engine.journal_above(relation);
    old_rows text := CASE level WHEN 'ROW' THEN '(SELECT ($1).*)' ELSE 'scd2_old' END;
    new_rows text := CASE level WHEN 'ROW' THEN '(SELECT ($2).*)' ELSE 'scd2_new' END;
    names    text;
BEGIN
    IF timing = 'BEFORE' AND head.is_at_work IS NOT TRUE THEN
        -- A former owner may not even see the definition.
        PERFORM scd2_engine.require_own_journal(coalesce(head.target, relation), head.journal);
    END IF;
    IF head.run_id IS NULL OR NOT (head.is_at_work OR head.keeps_past) OR head.is_at_work AND head.facts ? 'quiet' THEN
        RETURN NULL;
    ELSIF timing = 'BEFORE' AND operation <> 'TRUNCATE' THEN
        -- The turn comes before any lock on a row, which a run that has the turn may need.
        PERFORM scd2_engine.as_owner(head.target, NULL) WHERE NOT head.is_at_work;
        RETURN NULL;
    ELSIF NOT head.is_at_work THEN
        PERFORM scd2_engine.as_owner(head.target, format('SELECT scd2_engine.begin_edit(%L)', head.target::oid));
        head := scd2_engine.journal_above(relation);
    END IF;

    -- TRUNCATE fires the triggers of each partition that has them.
    IF operation = 'TRUNCATE' THEN
        old_rows := format('(SELECT * FROM %s WHERE tableoid = ANY (%L))', relation, ARRAY(
            SELECT part FROM unnest(scd2_engine.parts_of(relation)) part
            WHERE part = relation OR scd2_engine.trigger_function(part) IS NULL));
    END IF;
    names := scd2_engine.name_list((scd2_engine.columns_of(head.journal))[7:]);
    -- The two transition tables of an update have its rows in the same order.
    RETURN format('INSERT INTO %s (scd2_run, scd2_position, scd2_action, %s) ', head.journal, names) || (
        SELECT string_agg(format('SELECT %s, %s + row_number() OVER (), %L, %s FROM %s changed',
                                 head.run_id, head.last_position, side.action, names, side.item), ' UNION ALL ')
        FROM (VALUES ('INSERT', 'insert', new_rows), ('DELETE', 'delete', old_rows), ('TRUNCATE', 'delete', old_rows),
                     ('UPDATE', 'before', old_rows), ('UPDATE', 'after', new_rows)) side (event, action, item)
        WHERE side.event = operation);
END $$;

-- Begins the run of one statement that no run has made.
CREATE FUNCTION scd2_engine.begin_edit(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    journal regclass := scd2_engine.journal_of(target);
BEGIN
    PERFORM scd2_engine.follow_journal_columns(target, journal);
    PERFORM scd2_engine.add_head(journal, scd2_engine.next_run_id(target), jsonb_build_object(
        'kind', 'edit', 'depth', pg_trigger_depth(),
        'call', format('%s %s', pg_current_xact_id(), extract(epoch FROM statement_timestamp()))), NULL);
END $$;

-- A user's trigger that writes the target again is noted before the statement that set it off. In that order a reader
-- could not apply the two, so the statement's run takes over the entries of those inner edits.
CREATE FUNCTION scd2_engine.absorb_inner_edits(journal regclass, run_id bigint, facts jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    inner_run bigint;
    positions bigint;
    its_facts jsonb;
BEGIN
    LOOP
        EXECUTE format($sql$SELECT scd2_run, scd2_position, scd2_facts FROM %s
                            WHERE scd2_action = 'run' AND scd2_run < $1 ORDER BY scd2_run DESC LIMIT 1$sql$, journal)
        INTO inner_run, positions, its_facts USING run_id;
        EXIT WHEN (its_facts -> 'call' = facts -> 'call' AND its_facts -> 'depth' > facts -> 'depth') IS NOT TRUE;
        EXECUTE format($sql$
            WITH head AS (UPDATE %1$s SET scd2_position = scd2_position + $3
                          WHERE scd2_action = 'run' AND scd2_run = $1 RETURNING scd2_position - $3 AS last),
                 gone AS (DELETE FROM %1$s WHERE scd2_action = 'run' AND scd2_run = $2)
            UPDATE %1$s SET scd2_run = $1, scd2_position = scd2_position + (TABLE head)
            WHERE scd2_action <> 'run' AND scd2_run = $2$sql$, journal)
        USING run_id, inner_run, positions;
    END LOOP;
END $$;

-- What a trigger does last. It ends the run of an edit.
CREATE FUNCTION scd2_engine.count_entries(relation regclass, operation text, entries bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    head record := scd2_engine.journal_above(relation);
    run  scd2.runs;
BEGIN
    EXECUTE format($sql$UPDATE %s SET scd2_position = scd2_position + $2
                        WHERE scd2_action = 'run' AND scd2_run = $1$sql$, head.journal) USING head.run_id, entries;
    IF head.facts ->> 'kind' = 'edit' THEN
        PERFORM scd2_engine.absorb_inner_edits(head.journal, head.run_id, head.facts) WHERE entries > 0;
        PERFORM scd2_engine.end_head(head.target, head.journal, head.run_id, entries);
        IF entries > 0 AND operation <> 'TRUNCATE' THEN
            PERFORM scd2_engine.note_written_parts(head.target, head.journal);
        ELSIF entries > 0 AND relation <> head.target
              AND (SELECT c.relkind = 'r' FROM pg_class c WHERE c.oid = relation) THEN
            PERFORM scd2_engine.note_emptied_part(head.journal);
        END IF;
        run.run_id := head.run_id;
        run.target := head.target;
        run.kind := 'edit';
        run.started_at := statement_timestamp();
        run.inserted := CASE operation WHEN 'INSERT' THEN entries ELSE 0 END;
        run.updated := CASE operation WHEN 'UPDATE' THEN entries / 2 ELSE 0 END;
        run.deleted := CASE WHEN operation IN ('DELETE', 'TRUNCATE') THEN entries ELSE 0 END;
        PERFORM scd2_engine.log_run(run) WHERE entries > 0;
    END IF;
END $$;
