-- The target of a queue, or NULL; see capture/capture.sql. Anybody can copy a tag, so the two must have one owner, or
-- the queue the owner that the tag names. Of a table and its restored copy, the older counts.
CREATE OR REPLACE FUNCTION scd2_engine.target_of_queue(queue regclass) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT t.tgrelid FROM pg_trigger tag JOIN pg_class q ON q.oid = tag.tgrelid
            JOIN pg_trigger t ON (t.tgname, t.tgargs) = ('scd2_target', tag.tgargs)
            JOIN pg_class c ON c.oid = t.tgrelid
            WHERE tag.tgrelid = queue AND tag.tgname = 'scd2_queue'
              AND (q.relowner = c.relowner
                   OR split_part(encode(t.tgargs, 'escape'), E'\\000', 2) = md5(pg_get_userbyid(q.relowner)))
            ORDER BY q.relowner <> c.relowner, t.oid LIMIT 1);
END $$;

-- The queue of a target that captures its source, or NULL.
CREATE OR REPLACE FUNCTION scd2_engine.queue_of(target regclass) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT tag.tgrelid FROM pg_trigger t
            JOIN pg_trigger tag ON (tag.tgname, tag.tgargs) = ('scd2_queue', t.tgargs)
            WHERE t.tgrelid = target AND t.tgname = 'scd2_target' AND scd2_engine.target_of_queue(tag.tgrelid) = target
            ORDER BY tag.oid LIMIT 1);
END $$;

-- The length of that queue, for a role that may count it. The view scd2.status depends on this function.
CREATE OR REPLACE FUNCTION scd2_engine.pending(target regclass, OUT entries bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    queue regclass := scd2_engine.queue_of(target);
BEGIN
    IF has_any_column_privilege(queue, 'SELECT')
       AND (SELECT has_schema_privilege(c.relnamespace, 'USAGE') FROM pg_class c WHERE c.oid = queue) THEN
        EXECUTE format('SELECT count(*) FROM ONLY %s', queue) INTO entries;
    END IF;
END $$;

GRANT EXECUTE ON FUNCTION scd2_engine.target_of_queue, scd2_engine.queue_of, scd2_engine.pending TO PUBLIC;
