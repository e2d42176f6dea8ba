-- What a run on a queue reads. An edition calls plan_drain and drain_as_log, and merges the log that this defines.
-- Under one snapshot it reads the entries, deletes them, and reads the table if it compares. So it needs no marks: what
-- a slow transaction has queued is simply there for a later run.
--
-- Triggers do not see all. So the state's member "capture" describes the table as the last run found it, and a run
-- compares table and history when that has changed.

-- That member: "table" is an OID, "columns" has names and types by number, and "seen" is a digest of the storage, the
-- columns and the triggers of each partition. There is no digest where rows can change without a trace.
CREATE FUNCTION scd2_engine.table_facts(capture scd2_engine.capture) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    parts    oid[] := scd2_engine.captured_parts(capture.source);
    columns  jsonb;
    altered  text;
    storage  text;
    triggers text;
BEGIN
    SELECT jsonb_object_agg(a.attnum, jsonb_build_array(a.attname, a.atttypid, a.atttypmod, (
               SELECT md5(string_agg(e.enumlabel, ',' ORDER BY e.oid)) FROM pg_enum e
               WHERE e.enumtypid IN (t.oid, t.typelem, t.typbasetype)))),
           string_agg(a.xmin::text, ',' ORDER BY a.attnum)
    INTO columns, altered FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = capture.source AND a.attnum > 0;

    -- A crash empties an unlogged table, and a child by inheritance has no row trigger.
    SELECT string_agg(c.oid || ':' || c.relfilenode, ',' ORDER BY c.oid) INTO storage
    FROM pg_class c WHERE c.oid = ANY (parts)
    HAVING bool_and(c.relpersistence = 'p' AND (c.relispartition OR c.oid = capture.source));

    -- Disabling a trigger and enabling it again leaves a new xmin. A transaction that has put it back itself may have a
    -- snapshot from before its lock.
    SELECT string_agg(t.oid || ':' || t.xmin, ',' ORDER BY t.oid) INTO triggers
    FROM pg_trigger t WHERE t.oid = ANY (ARRAY(SELECT own.oid FROM scd2_engine.triggers_of(capture.queue) own))
    HAVING bool_and(t.tgenabled = 'A' AND (current_setting('transaction_isolation') LIKE 'read %' OR age(t.xmin) > 0));

    triggers := triggers || (scd2_engine.source_link(capture.queue)).oid;

    RETURN jsonb_strip_nulls(jsonb_build_object(
        'table', capture.source::oid, 'columns', columns,
        'seen', md5(columns::text || altered || storage || triggers)));
END $$;

-- Refuses a table in which a key has two rows. Its index does not rule that out for NULLs, or may have been dropped.
CREATE FUNCTION scd2_engine.vet_one_row_per_key(capture scd2_engine.capture) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    suspects text := 'true';
    key      text;
BEGIN
    IF EXISTS (SELECT FROM scd2_engine.key_indexes(capture)) THEN
        SELECT string_agg(format('%I IS NULL', a.attname), ' OR ') INTO suspects
        FROM pg_attribute a WHERE a.attrelid = capture.source AND a.attname = ANY (capture.key) AND NOT a.attnotnull;
    END IF;
    IF suspects IS NOT NULL THEN
        EXECUTE format('SELECT %s FROM %s WHERE %s GROUP BY %s HAVING count(*) > 1 LIMIT 1',
                       scd2_engine.key_text_sql(capture.key), capture.source, suspects,
                       scd2_engine.name_list(capture.key))
        INTO key;
    END IF;
    PERFORM scd2_engine.fail('cardinality_violation', format('source %s has two rows for key %s', capture.source, key),
                             'Give each row a key of its own, and the key a unique index and NOT NULL.')
    WHERE key IS NOT NULL;
END $$;

-- Decides whether a run compares. It must not have a later snapshot than the run.
CREATE FUNCTION scd2_engine.plan_drain(capture scd2_engine.capture, must_compare boolean, OUT drain scd2_engine.drain)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF capture.queue IS NULL THEN
        PERFORM scd2_engine.fail('undefined_table', format('target "%s" has lost its queue', capture.name),
                                 'The next scd2.merge makes it anew, and compares the source with the history.');
    END IF;
    drain.queue := capture.queue;
    drain.clock := clock_timestamp();
    drain.before := (capture.state -> 'capture') - 'seen';
    drain.after := scd2_engine.table_facts(capture);
    -- After scd2.retract, or its undo, the open versions may not be what the queue's entries follow.
    must_compare := must_compare OR (
        SELECT r.kind <> 'merge' FROM scd2.runs r
        WHERE r.target = capture.target AND r.kind IN ('merge', 'retract', 'undo') AND r.status = 'succeeded'
        ORDER BY r.run_id DESC LIMIT 1) IS TRUE;
    IF (must_compare OR (drain.after -> 'seen' = capture.state #> '{capture,seen}') IS NOT TRUE)
       AND NOT scd2_engine.is_stand_in(capture.source) THEN
        drain.present := scd2_engine.present_sql(capture.source, 1, (1::bigint << 60) - 1, drain.clock);
    END IF;
END $$;

-- A query that reads all the entries of an item, whatever their shapes.
CREATE FUNCTION scd2_engine.read_entries_sql(
    capture scd2_engine.capture, drain scd2_engine.drain, item text, shapes text[], force boolean,
    OUT query text, OUT columns scd2_engine.event_column[]
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts   oid[] := scd2_engine.captured_parts(capture.source);
    -- Unless the types are known to be those of the entries, the table's own type might round or refuse a value.
    is_same boolean := (drain.before -> 'columns' = drain.after -> 'columns') IS TRUE AND NOT force;
    layout  record;
    reading text;
BEGIN
    columns := scd2_engine.event_columns(capture, ARRAY(SELECT unnest(scd2_engine.names_today(s::text[], parts))
                                                        FROM unnest(shapes) s));
    FOR layout IN
        SELECT names, array_agg(s) AS shapes,
               min((s::text[])[1]::oid) FILTER (WHERE (s::text[])[1]::oid = ANY (parts)) AS part
        FROM unnest(shapes) s, scd2_engine.names_today(s::text[], parts) names GROUP BY names
    LOOP
        IF is_same AND layout.names = scd2_engine.columns_of(layout.part) THEN
            reading := scd2_engine.qualified_name(layout.part);
        ELSE
            reading := scd2_engine.careful_reading(capture, scd2_engine.read_images_sql(
                scd2_engine.ranked_sql(item, false), layout.shapes, layout.names, columns, 'strict'), force);
        END IF;
        query := concat_ws(' UNION ALL ', query,
                           scd2_engine.read_images_sql('scd2_entries', layout.shapes, layout.names, columns, reading));
    END LOOP;
END $$;

-- What waits in a table of entries. A queue has no useful statistics, so a GROUP BY would sort all of it. "is_bulk"
-- says that there are far fewer transactions than entries.
CREATE FUNCTION scd2_engine.survey_entries(
    waiting text, OUT shapes text[], OUT earliest timestamptz, OUT has_departures boolean, OUT has_retractions boolean,
    OUT defers boolean, OUT is_bulk boolean
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    one        text;
    has_others boolean;
BEGIN
    EXECUTE format('SELECT shape FROM %s LIMIT 1', waiting) INTO one;
    IF one IS NULL THEN
        RETURN;
    END IF;
    EXECUTE format($sql$
        SELECT bool_or(shape <> $1), min(at), count(*) FILTER (WHERE kind IN ('D', 'R')) > 0,
               count(*) FILTER (WHERE kind = 'R') > 0, count(seen) > 0,
               count(*) >= 10 * (max(xact)::text::numeric - min(xact)::text::numeric + 1)
        FROM %s$sql$, waiting)
    INTO has_others, earliest, has_departures, has_retractions, defers, is_bulk USING one;
    IF has_others THEN
        EXECUTE format('SELECT ARRAY(SELECT DISTINCT shape FROM %s ORDER BY 1)', waiting) INTO shapes;
    ELSE
        shapes := ARRAY[one];
    END IF;
END $$;

-- Whether each transaction's entries come after all those of the one before, both by place and by time.
CREATE FUNCTION scd2_engine.are_in_turn(waiting text, OUT result boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format($sql$
        SELECT bool_and(follows) FROM (
            SELECT min(began) = max(began)
                   AND (min(place) > lag(max(place)) OVER w AND min(at) > lag(max(at)) OVER w) IS NOT FALSE AS follows
            FROM %s GROUP BY xact WINDOW w AS (ORDER BY min(place))) transactions$sql$, waiting)
    INTO result;
END $$;

-- Fills in the log that a run merges. "waiting" is a table with the entries, and "item" has those and the rows of
-- drain.present. With "verifies", the log has only what the queue does not explain.
CREATE FUNCTION scd2_engine.drain_as_log(
    capture scd2_engine.capture, INOUT drain scd2_engine.drain, waiting text, item text, verifies boolean, force boolean
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options  jsonb := capture.options;
    waits    record := scd2_engine.survey_entries(waiting);
    shapes   text[] := waits.shapes;
    earliest timestamptz;
    read     record;
    query    text;
    keys     text;
    clock    text;
    is_plain boolean;
BEGIN
    IF drain.present IS NOT NULL THEN
        shapes := ARRAY(SELECT unnest(shapes) UNION SELECT scd2_engine.shape_now(capture.source));
    ELSIF shapes IS NULL THEN
        RETURN;
    END IF;
    PERFORM scd2_engine.vet_context_names(capture), scd2_engine.vet_one_row_per_key(capture);

    read := scd2_engine.read_entries_sql(capture, drain, item, shapes, force);
    keys := (SELECT string_agg(c.alias, ', ') FROM unnest(read.columns) c WHERE c.name = ANY (capture.key));
    query := format('WITH scd2_entries AS %s %s', scd2_engine.ranked_sql(item, waits.has_retractions), read.query);
    IF drain.present IS NOT NULL THEN
        query := scd2_engine.compared_sql(query, capture, read.columns, drain.clock);
    END IF;
    -- Without a D or an R, no transaction has two entries for a key.
    IF drain.present IS NOT NULL OR waits.has_departures THEN
        query := scd2_engine.last_states_sql(query, read.columns, keys);
    END IF;
    IF waits.defers AND waits.has_departures THEN
        query := scd2_engine.in_commit_order_sql(query, read.columns, keys);
    END IF;

    clock := CASE (scd2.stored_form(capture.target)).time_type WHEN 'timestamptz'::regtype THEN 'timestamptz'
                                                               ELSE 'timestamp' END;
    -- Bulk writes that took turns need no sort, if no transaction has two entries for a key and no time has to move.
    IF waits.is_bulk AND NOT waits.has_departures AND drain.present IS NULL AND NOT verifies AND clock = 'timestamptz'
       AND scd2_engine.is_after_stored(capture, waits.earliest) THEN
        is_plain := scd2_engine.are_in_turn(waiting);
    END IF;
    IF is_plain THEN
        query := format('SELECT %s, at AS scd2_at FROM (%s) e', scd2_engine.log_columns_sql(capture, read.columns),
                        query);
    ELSE
        query := scd2_engine.timed_events_sql(query, capture, read.columns, keys, clock, concat_ws(' AND ', 'true',
            CASE WHEN verifies THEN 'xact = ''1'' AND step = interval ''1 us''' END,
            CASE WHEN options ->> 'hard_deletes' = 'ignore' THEN 'NOT gone' END));
    END IF;

    -- A local clock can go back, and a coarse valid_from can round down.
    earliest := least(waits.earliest, drain.clock);
    drain.earliest := CASE clock WHEN 'timestamptz' THEN (earliest AT TIME ZONE 'UTC') - interval '1 s'
                                 ELSE earliest::timestamp - interval '2 days' END;
    drain.options := options - 'source' || jsonb_strip_nulls(jsonb_build_object(
        'source_query', query, 'updated_at', 'scd2_at', 'lookback', '0',
        'deleted_when', concat('scd2_gone', ' OR ' || scd2_engine.expression_sql(
            options ->> 'deleted_when', ARRAY(SELECT c.name FROM unnest(read.columns) c))),
        'ignore_cols', nullif(concat_ws(', ', options ->> 'ignore_cols', (
            SELECT string_agg(quote_ident(c.name), ', ') FROM scd2_engine.context_of(options) c)), '')));
    drain.context := ARRAY(SELECT c.name FROM scd2_engine.context_of(options) c);
    drain.columns := ARRAY(SELECT c.name FROM unnest(read.columns) c);
END $$;

-- Both steps, for a run that reads the queue where it is. Its snapshot must be that of the statement that calls this.
CREATE FUNCTION scd2_engine.drain_in_place(target regclass, must_compare boolean, verifies boolean, force boolean)
RETURNS scd2_engine.drain LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    capture scd2_engine.capture := scd2_engine.stored_capture(target);
    drain   scd2_engine.drain := scd2_engine.plan_drain(capture, must_compare);
BEGIN
    RETURN scd2_engine.drain_as_log(capture, drain, 'ONLY ' || drain.queue,
        format('(SELECT * FROM ONLY %s%s)', drain.queue, ' UNION ALL ' || drain.present), verifies, force);
END $$;
