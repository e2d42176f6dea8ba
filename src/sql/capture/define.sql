-- The steps of scd2.define for a target that captures its source, or did.

-- Refuses a source on which triggers cannot be kept.
CREATE FUNCTION scd2_engine.vet_captured_kind(capture scd2_engine.capture) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    distributed    regclass := to_regclass('pg_catalog.pg_dist_partition');
    is_distributed boolean;
BEGIN
    IF (SELECT c.relkind IN ('r', 'p') AND c.relpersistence <> 't' FROM pg_class c WHERE c.oid = capture.source)
       IS NOT TRUE THEN
        PERFORM scd2_engine.fail('wrong_object_type', 'strategy "capture" needs one table as its source',
            'Name a table that is not temporary. For a view, a query or several sources, use strategy => ''check''.');
    ELSIF distributed IS NOT NULL THEN
        EXECUTE format('SELECT true FROM %s WHERE logicalrelid IN ($1, $2)', distributed)
        INTO is_distributed USING capture.source, capture.target;
        PERFORM scd2_engine.fail('feature_not_supported', 'strategy "capture" does not work on Citus tables',
                                 'Use strategy => ''check'', or a log of changes.')
        WHERE is_distributed;
    END IF;
END $$;

-- Refuses a context column whose name the source has.
CREATE FUNCTION scd2_engine.vet_context_names(capture scd2_engine.capture) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('duplicate_column', format('context names column "%s", which is taken', c.name),
        format('Choose another name: context => ''%s AS ...''. An empty context stores none.', c.setting))
    FROM (SELECT *, count(*) OVER (PARTITION BY i.name) AS uses FROM scd2_engine.context_of(capture.options) i) c
    WHERE c.uses > 1 OR c.name = ANY (scd2_engine.columns_of(capture.source))
       OR c.name IN (SELECT r.value FROM jsonb_each_text(scd2_engine.roles_of(capture.options)) r);
END $$;

-- The unique indexes that allow a key only one row.
CREATE FUNCTION scd2_engine.key_indexes(capture scd2_engine.capture) RETURNS SETOF pg_index
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT i.* FROM pg_index i
    WHERE i.indrelid = capture.source AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
      AND i.indkey[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum FROM pg_attribute a
                                                 WHERE a.attrelid = capture.source AND a.attname = ANY (capture.key));
END $$;

-- Comes before the target is created.
CREATE FUNCTION scd2_engine.vet_capture(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The trigger function has its own values of these.
    fixed   CONSTANT text[] := '{search_path,datestyle,intervalstyle,extra_float_digits,timezone,bytea_output}'::text[];
    capture scd2_engine.capture := scd2_engine.capture_of(draft.target, draft.options - 'source', draft.state);
BEGIN
    capture.name := draft.name;
    capture.source := (SELECT to_regclass(draft.options ->> 'source') WHERE cardinality((draft.source).labels) = 1);
    PERFORM scd2_engine.vet_captured_kind(capture), scd2_engine.require_own_source(capture),
            scd2_engine.vet_context_names(capture);
    PERFORM scd2_engine.fail('invalid_parameter_value', message, hint) FROM (VALUES
        (NOT EXISTS (SELECT FROM scd2_engine.key_indexes(capture)),
         format('source %s has no unique index on the key (%s)', capture.source, draft.options ->> 'key'),
         'Add a primary key or a unique index. If the table has a row for each change, use strategy => ''log''.'),
        (EXISTS (SELECT FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
                 WHERE i.inhparent = capture.source AND NOT c.relispartition),
         format('source %s has children by inheritance, whose changes its triggers do not see', capture.source),
         'Capture each child by itself, or use strategy => ''check''.'),
        (starts_with(draft.new_name, 'pg_temp')
         OR (SELECT c.relpersistence = 't' FROM pg_class c WHERE c.oid = draft.target),
         'strategy "capture" needs a target that is not temporary', 'Name a schema for it.'),
        (scd2_engine.roles_of(draft.options) ? 'source',
         'the role "source" of column_names does not apply to strategy "capture"', 'Leave it out.')
    ) checks (fails, message, hint) WHERE fails;

    PERFORM scd2_engine.fail('invalid_parameter_value', format('context cannot store the setting "%s"', c.setting),
        'Name a setting that describes the writer, such as application_name, or one of your own, such as app.user_id.')
    FROM scd2_engine.context_of(draft.options) c
    WHERE c.setting = ANY (fixed) OR current_setting(c.setting, true) IS NULL AND c.setting NOT LIKE '%.%';
END $$;

-- Starts to capture, or follows a change of the definition. The target has its other columns.
CREATE FUNCTION scd2_engine.fit_capture(INOUT draft scd2_engine.draft)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    capture scd2_engine.capture;
    is_new  boolean;
    added   text;
BEGIN
    capture := scd2_engine.capture_of(draft.target, draft.options, draft.state);
    is_new := capture.queue IS NULL;
    PERFORM scd2_engine.vet_captured_kind(capture);
    FOR added IN SELECT c.name FROM scd2_engine.context_of(draft.options) c
                 WHERE c.name <> ALL (scd2_engine.columns_of(draft.target)) ORDER BY c.place
    LOOP
        EXECUTE format('ALTER TABLE %s ADD %I text', draft.target, added);
    END LOOP;

    -- New triggers wait for the source's writers, and keep others out until this transaction ends.
    capture := scd2_engine.equip(capture);
    IF is_new THEN
        PERFORM scd2_engine.vet_one_row_per_key(capture);
        EXECUTE format('INSERT INTO %s %s', capture.queue,
                       scd2_engine.present_sql(capture.source, 2, 0, clock_timestamp()));
        draft.state := draft.state - 'horizon' || jsonb_build_object('capture', scd2_engine.table_facts(capture));
    ELSIF draft.before -> 'context' IS DISTINCT FROM draft.options -> 'context' THEN
        EXECUTE format('UPDATE %s SET context = ARRAY[%s]::text[]', capture.queue, (
            SELECT string_agg(coalesce('context[' || (SELECT min(old.place)
                                                      FROM scd2_engine.context_of(draft.before) old
                                                      WHERE old.setting = new.setting) || ']', 'NULL'),
                              ', ' ORDER BY new.place)
            FROM scd2_engine.context_of(draft.options) new));
    END IF;
    -- The next run compares, unless the queue is known to say all that has changed.
    IF is_new AND NOT draft.is_empty OR draft.outdates_rows OR draft.outdates_marks THEN
        draft.state := draft.state #- '{capture,seen}';
    END IF;
END $$;
