-- An update replaces it in place, because the event trigger depends on it.
CREATE OR REPLACE FUNCTION scd2_engine.forget_dropped() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped  oid[];
    journals regclass[];
BEGIN
    SELECT array_agg(objid) INTO dropped FROM pg_event_trigger_dropped_objects()
    WHERE classid = 'pg_class'::regclass AND objsubid = 0 AND object_type = 'table';
    -- The second case is a DROP OWNED or DROP SCHEMA that takes the extension's tables too.
    IF dropped IS NULL OR to_regclass('scd2.targets') IS NULL THEN
        RETURN;
    END IF;

    PERFORM scd2_engine.sweep_queues()
    WHERE EXISTS (SELECT FROM pg_event_trigger_dropped_objects()
                  WHERE object_type = 'trigger' AND address_names[3] = 'scd2_target');

    -- An earlier drop may have been missed, and that OID may now be anybody's table.
    SELECT array_agg(t.journal) INTO journals FROM scd2.targets t
    WHERE target = ANY (dropped) AND scd2_engine.is_journal(t.journal);

    -- A run that holds a row here is waiting for the dropped table, so waiting for it would
    -- deadlock. Such a row is hidden by the views, and removed by a later scd2.define.
    WITH gone AS (
        DELETE FROM scd2.targets
        WHERE target IN (SELECT target FROM scd2.targets WHERE target = ANY (dropped) FOR UPDATE SKIP LOCKED)
        RETURNING target
    )
    DELETE FROM scd2.runs WHERE target IN (SELECT target FROM gone);

    -- The OID of a journal that is gone may later be another table's.
    UPDATE scd2.targets t SET journal = NULL
    WHERE t.journal = ANY (dropped) AND EXISTS (SELECT FROM pg_class c WHERE c.oid = t.target);

    PERFORM scd2_engine.drop_journal(orphan) FROM unnest(journals) orphan;
    -- A journal that went with its target has left the function of its triggers.
    PERFORM scd2_engine.drop_idle_function(d.object_identity) FROM pg_event_trigger_dropped_objects() d
    WHERE d.object_type = 'table' AND strpos(d.object_name, '__journal') > 0;
END $$;

COMMENT ON FUNCTION scd2_engine.forget_dropped IS 'internal: drops the definition and the journal of a dropped target';
