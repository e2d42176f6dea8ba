-- The queue of a target that captures its source, or NULL; see capture/capture.sql.
CREATE OR REPLACE FUNCTION scd2_engine.queue_of(target regclass) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT t.tgrelid FROM pg_depend d JOIN pg_trigger t ON (t.tableoid, t.oid) = (d.classid, d.objid)
            WHERE (d.refclassid, d.refobjid) = ('pg_class'::regclass::oid, target::oid)
              AND t.tgconstrrelid = target AND t.tgname = 'scd2_target'
            ORDER BY t.oid LIMIT 1);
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

GRANT EXECUTE ON FUNCTION scd2_engine.queue_of, scd2_engine.pending TO PUBLIC;
