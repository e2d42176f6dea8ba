-- What no trigger sees: partitions and children that come or go, and statements on one that has no triggers yet.
--
-- Under keep_past, the facts of run 0 count the "parts" that have the triggers, and those of them that are "filled".
-- An empty part may come or go. If rows do so without entries, the past has a hole.

-- The tables below a target that hold rows and can have its triggers, and whether they have them.
CREATE FUNCTION scd2_engine.journal_parts(target regclass) RETURNS TABLE (part regclass, is_watched boolean)
LANGUAGE plpgsql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner      oid := (SELECT c.relowner FROM pg_class c WHERE c.oid = target);
    routine    regprocedure := scd2_engine.trigger_function(target);
    parts      oid[] := array_remove(scd2_engine.parts_of(target), target::oid);
    -- The children of a hypertable come as rows need them, and have its row triggers.
    has_chunks boolean := EXISTS (SELECT FROM pg_extension e WHERE e.extname = 'timescaledb');
BEGIN
    RETURN QUERY
    SELECT c.oid::regclass, own.triggers = 4
    FROM pg_class c,
         LATERAL (SELECT count(*) FROM pg_trigger g
                  WHERE g.tgrelid = c.oid AND g.tgfoid = routine AND g.tgenabled IN ('A', 'O')) own (triggers)
    WHERE c.oid = ANY (parts) AND c.relkind = 'r'
      AND (own.triggers = 4 OR pg_has_role(owner, c.relowner, 'USAGE') AND (c.relispartition OR NOT has_chunks));
END $$;

-- Whether any of this concerns a target.
CREATE FUNCTION scd2_engine.has_had_parts(target regclass, journal regclass) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_inherits i WHERE i.inhparent = target)
           OR (scd2_engine.journal_start(journal)).facts ? 'parts';
END $$;

-- Those two counts, as they are now.
CREATE FUNCTION scd2_engine.count_parts(target regclass, OUT parts int, OUT filled int)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rows     text;
    has_rows boolean;
BEGIN
    parts := 0;
    filled := 0;
    -- A target's new owner need not have its parts.
    FOR rows IN SELECT CASE WHEN has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')
                            THEN format('ONLY %s', p.part)
                            ELSE format('%s WHERE tableoid = %s AND %s', target, c.oid,
                                        coalesce(pg_get_partition_constraintdef(c.oid), 'true')) END
                FROM scd2_engine.journal_parts(target) p JOIN pg_class c ON c.oid = p.part WHERE p.is_watched
    LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM %s)', rows) INTO has_rows;
        parts := parts + 1;
        filled := filled + has_rows::int;
    END LOOP;
END $$;

-- Stores them. Only a run that has just fitted the triggers accepts other parts ("is_fitted"). An edit cannot tell
-- any more whether those that went were empty.
CREATE FUNCTION scd2_engine.note_parts(target regclass, journal regclass, is_fitted boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counts record := scd2_engine.count_parts(target);
    facts  jsonb := (scd2_engine.journal_start(journal)).facts;
    noted  jsonb := CASE WHEN is_fitted OR counts.parts = coalesce((facts ->> 'parts')::int, 0) THEN to_jsonb(counts)
                         ELSE '{"filled": -1}' END;
BEGIN
    IF NOT facts @> noted THEN
        EXECUTE format($sql$UPDATE %s SET scd2_facts = scd2_facts || $1
                            WHERE scd2_action = 'run' AND scd2_run = 0$sql$, journal) USING noted;
    END IF;
END $$;

-- Follows a write, which may have filled or emptied a part.
CREATE FUNCTION scd2_engine.note_written_parts(target regclass, journal regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_inherits i WHERE i.inhparent = target) THEN
        PERFORM scd2_engine.note_parts(target, journal, false)
        WHERE (scd2_engine.journal_start(journal)).known_from IS NOT NULL;
    END IF;
END $$;

-- Stores that a part with rows is about to be truncated. Its trigger comes too early for a new count.
CREATE FUNCTION scd2_engine.note_emptied_part(journal regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format($sql$
        UPDATE %s SET scd2_facts = scd2_facts || jsonb_build_object('filled', (scd2_facts ->> 'filled')::int - 1)
        WHERE scd2_action = 'run' AND scd2_run = 0 AND (scd2_facts ->> 'filled')::int > 0$sql$, journal);
END $$;

-- Whether a part without triggers holds other rows than those that were written to it through the target. It is no
-- older than the latest run but an edit. Before it came, rows within its bounds may have left a default partition.
CREATE FUNCTION scd2_engine.has_unseen_rows(past scd2_engine.past, part regclass, OUT has_some boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 SET jit = off AS $$
DECLARE
    is_partition boolean := (SELECT c.relispartition FROM pg_class c WHERE c.oid = part);
    bounds       text := coalesce(pg_get_partition_constraintdef(part), 'true');
    has_default  boolean := EXISTS (SELECT FROM pg_partitioned_table p
                                    WHERE p.partrelid = ANY (scd2_engine.parts_of(past.target)) AND p.partdefid <> 0);
    since        bigint;
BEGIN
    EXECUTE format($sql$SELECT scd2_run FROM %s
                        WHERE scd2_action = 'run' AND scd2_facts ->> 'kind' IS DISTINCT FROM 'edit'
                        ORDER BY scd2_run DESC LIMIT 1$sql$, past.relation) INTO since;
    EXECUTE format($sql$
        SELECT EXISTS (
            SELECT FROM (SELECT ROW(%1$s)::text, 1, 0 FROM %2$s WHERE tableoid = $1 AND %3$s
                         UNION ALL
                         SELECT ROW(%1$s)::text, 0, CASE WHEN scd2_action IN ('insert', 'after') THEN 1 ELSE -1 END
                         FROM (SELECT scd2_action, %4$s FROM (%5$s) entries WHERE scd2_run >= $2 AND $3) typed
                         WHERE %3$s) sides (image, stored, noted)
            GROUP BY image COLLATE "C" HAVING sum(stored) <> greatest(sum(noted), CASE WHEN $4 THEN 0 END))$sql$,
        scd2_engine.column_list(past.target, '%1$I'), past.target, bounds,
        scd2_engine.column_list(past.target, '%1$I::%2$s AS %1$I'), past.entries)
    INTO has_some USING part, greatest(since, past.after_run + 1), is_partition, has_default;
END $$;

-- Whether rows have come or gone with a part. It is asked before new parts get their triggers.
CREATE FUNCTION scd2_engine.parts_left_hole(target regclass, journal regclass) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    facts jsonb := (scd2_engine.journal_start(journal)).facts;
    parts int := (SELECT count(*) FROM scd2_engine.journal_parts(target) p WHERE p.is_watched);
    past  scd2_engine.past;
BEGIN
    IF (parts <> (facts ->> 'parts')::int OR facts @> '{"filled": -1}')
       AND (scd2_engine.count_parts(target)).filled <> (facts ->> 'filled')::int THEN
        RETURN true;
    END IF;
    past.target := target;
    past.relation := journal;
    past.after_run := (facts ->> 'after_run')::bigint;
    past.entries := scd2_engine.entries_sql(target, journal, facts, journal::text, 'ctid');
    RETURN EXISTS (SELECT FROM scd2_engine.journal_parts(target) p
                   WHERE NOT p.is_watched AND scd2_engine.has_unseen_rows(past, p.part));
END $$;

-- Refuses to read a past that may have such a hole, or one that logical replication makes.
CREATE FUNCTION scd2_engine.require_same_parts(past scd2_engine.past) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    facts jsonb := (scd2_engine.journal_start(past.relation)).facts;
    parts oid[] := scd2_engine.parts_of(past.target);
BEGIN
    IF past.known_from IS NULL THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM pg_subscription_rel s WHERE s.srrelid = ANY (parts)) THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('the journal of target "%s" misses what a subscription writes', scd2_engine.table_name(past.target)),
            'Read the past on the publisher.');
    ELSIF (SELECT count(*) FILTER (WHERE p.is_watched) <> coalesce((facts ->> 'parts')::int, 0)
                  OR bool_or(CASE WHEN NOT p.is_watched THEN scd2_engine.has_unseen_rows(past, p.part) END)
           FROM scd2_engine.journal_parts(past.target) p) OR facts @> '{"filled": -1}' THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('the partitions of target "%s" have changed unseen by its journal',
                   scd2_engine.table_name(past.target)),
            'Run a merge. It keeps the past if no row came or went unseen, and otherwise begins it anew.',
            'One was attached, detached or dropped, or was written while it lacked the journal''s triggers.');
    END IF;
END $$;
