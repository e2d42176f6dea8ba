-- What a trigger in PL/pgSQL writes to a queue. src/capture/trigger.c writes the same.
--
-- An entry has a row as text, which no migration can break, and its shape: an array of the table's OID and, by number,
-- the names of its columns. Its kind is one of:
--
--   I   the row came                 D   it went, and an earlier transaction had written it
--   U   it came, and took the place  R   it went, and this transaction may have written it
--       of a D of the same key
--
-- An update is a D or an R, and an I, unless a U says the same. So the entries of a transaction give each key's last
-- state in whatever order the triggers fired; see events.sql.

-- A table's shape. It reads no catalog table, which a writer's snapshot may show as it was before a migration.
CREATE FUNCTION scd2_engine.shape_now(relation oid) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shape text[] := ARRAY[relation::text];
    name  text;
BEGIN
    FOR number IN 1 .. 1600 LOOP
        name := (pg_identify_object_as_address('pg_class'::regclass, relation, number)).object_names[3];
        EXIT WHEN name IS NULL;
        shape := shape || CASE WHEN has_column_privilege(relation, number::smallint, 'SELECT') IS NOT NULL
                               THEN name END;
    END LOOP;
    RETURN shape;
END $$;

-- The planned_ routines are not really immutable. A trigger passes them constants, so that they are computed once,
-- when it is planned. The OID that they leave in the plan has PostgreSQL plan it again when that table changes.

-- The table of a row type.
CREATE FUNCTION scd2_engine.planned_table(model anyelement) RETURNS oid
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN pg_typeof(model)::text::regclass;
END $$;

-- Its shape.
CREATE FUNCTION scd2_engine.planned_shape(model anyelement) RETURNS text
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN scd2_engine.shape_now(scd2_engine.planned_table(model));
END $$;

-- That table if it is sure to have these columns and types, and otherwise NULL.
CREATE FUNCTION scd2_engine.planned_key(model anyelement, names text[], types text[]) RETURNS oid
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT min(a.attrelid) FROM unnest(names, types) k (name, type)
            JOIN pg_attribute a ON a.attrelid = scd2_engine.planned_table(model) AND a.attname = k.name
            WHERE format_type(a.atttypid, NULL) = k.type AND a.xmax = '0'
            HAVING count(*) = cardinality(names));
END $$;

-- That table if it is sure to have no column that settings.sql calls touchy, and otherwise NULL.
CREATE FUNCTION scd2_engine.planned_plain(model anyelement) RETURNS oid
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation oid := scd2_engine.planned_table(model);
BEGIN
    RETURN (SELECT relation FROM pg_attribute a WHERE a.attrelid = relation AND a.attnum > 0 AND a.xmax = '0'
            HAVING count(*) = cardinality(scd2_engine.shape_now(relation)::text[]) - 1
               AND NOT scd2_engine.has_touchy_column(relation));
END $$;

-- That table if it has no deferrable key, and otherwise NULL.
CREATE FUNCTION scd2_engine.planned_immediate(model anyelement) RETURNS oid
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation oid := scd2_engine.planned_table(model);
BEGIN
    RETURN (SELECT relation
            WHERE NOT EXISTS (SELECT FROM pg_index i WHERE i.indrelid = relation AND NOT i.indimmediate));
END $$;

-- The queue of a row trigger if it still has this name, and otherwise NULL. A snapshot from before
-- scd2.define shows neither the trigger nor the queue.
CREATE FUNCTION scd2_engine.planned_queue(model anyelement, trigger_name name, queue_name text) RETURNS oid
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation oid := scd2_engine.planned_table(model);
    queue    oid := to_regclass(queue_name);
BEGIN
    IF EXISTS (SELECT FROM pg_trigger t WHERE t.tgrelid = relation AND t.tgname = trigger_name) THEN
        RETURN (SELECT queue WHERE queue = scd2_engine.queue_of_trigger(relation, trigger_name));
    END IF;
    RETURN (SELECT queue WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = queue)
                            OR EXISTS (SELECT FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
                                       WHERE c.oid = queue AND t.tgname = 'scd2_queue'
                                         AND pg_get_userbyid(c.relowner) = current_user));
END $$;

-- The target of that queue, or NULL. It is 0 for a snapshot from before scd2.define.
CREATE FUNCTION scd2_engine.planned_target(queue_name text) RETURNS oid
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    queue oid := to_regclass(queue_name);
BEGIN
    RETURN CASE WHEN EXISTS (SELECT FROM pg_class c WHERE c.oid = queue) THEN scd2_engine.target_of_queue(queue)::oid
                ELSE 0 END;
END $$;

-- The queue that a trigger is to write. It is NULL once the target is dropped, or a partition is detached.
CREATE FUNCTION scd2_engine.queue_of_trigger(relation oid, trigger_name name) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- A partition's copy of a trigger does not depend on the queue, but the one that it copies does.
    lineage oid[] := relation || ARRAY(SELECT pg_partition_ancestors(relation)::oid);
BEGIN
    RETURN (SELECT link.tgrelid FROM pg_trigger fired
            JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = (fired.tableoid, fired.oid, 'pg_class'::regclass)
            JOIN pg_trigger link ON (link.tgrelid, link.tgfoid, link.tgname) = (d.refobjid, fired.tgfoid, 'scd2_queue')
            WHERE fired.tgrelid = ANY (lineage) AND fired.tgname = trigger_name
              AND scd2_engine.captured_table(link.tgrelid)::oid = ANY (lineage)
              AND scd2_engine.target_of_queue(link.tgrelid) IS NOT NULL
            LIMIT 1);
END $$;

-- Whether this transaction wrote a row that it sees, given an xmin that is not older than its own.
CREATE FUNCTION scd2_engine.is_own_row(writer xid) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own      bigint := pg_current_xact_id()::text::bigint;
    distance bigint := (writer::text::bigint - own) & 4294967295;
BEGIN
    -- pg_xact_status fails on a transaction that has not begun, which the xmin of a frozen row can look like.
    IF distance = 0 OR own + distance >= pg_snapshot_xmax(pg_current_snapshot())::text::bigint THEN
        RETURN distance < 10000000;
    END IF;
    RETURN pg_xact_status((own + distance)::text::xid8) = 'in progress';
END $$;

-- Adds an entry to a queue that has been renamed.
CREATE FUNCTION scd2_engine.enqueue(queue regclass, kind "char", shape text, context text[], image text,
                                    seen pg_snapshot) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF queue IS NOT NULL AND image IS NOT NULL THEN
        EXECUTE format('INSERT INTO %s (kind, shape, context, image, seen) VALUES ($1, $2, $3, $4, $5)', queue)
        USING kind, shape, context, image, seen;
    END IF;
END $$;

-- Adds an entry for each row of a table that is about to be truncated.
CREATE FUNCTION scd2_engine.enqueue_truncation(relation regclass, trigger_name name, context text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    queue regclass := scd2_engine.queue_of_trigger(relation, trigger_name);
BEGIN
    -- If the table has changed hands, the next comparison finds that its rows are gone.
    IF queue IS NOT NULL AND has_table_privilege(relation, 'SELECT') THEN
        EXECUTE format('INSERT INTO %s (kind, shape, context, image) SELECT ''R'', $1, $2, %s FROM ONLY %s t',
                       queue, scd2_engine.image_sql(relation), relation)
        USING scd2_engine.shape_now(relation), context;
    END IF;
END $$;

-- A query for a table's rows as entries. The transactions 1 and 2, which never write, stand for a comparison and for
-- scd2.define. Entries that the triggers write do not reach these places.
CREATE FUNCTION scd2_engine.present_sql(source regclass, xact int, place bigint, at timestamptz) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($sql$
        SELECT %1$s::bigint AS place, '%2$s'::xid8 AS xact, %3$L::timestamptz AS began, %3$L::timestamptz AS at,
               'I'::"char" AS kind, %4$L::text AS shape, NULL::text[] AS context, %6$s AS image,
               NULL::pg_snapshot AS seen
        FROM %5$s t$sql$, place, xact, at, scd2_engine.shape_now(source), source, scd2_engine.image_sql(source))
$$;
