-- The privilege DELETE would allow LOCK TABLE, so these routines delete with the rights of the catalog's owner.
-- Anyone may call them: they remove only what is due to go, and pass over rows that another call holds.

-- Removes the entries of targets that were dropped, or that a restore did not find. One whose journal is left waits for
-- its owner's sweep_journals.
CREATE FUNCTION scd2_engine.sweep_dropped() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Above READ COMMITTED, reading all rows could fail this transaction or another.
    IF current_setting('transaction_isolation') LIKE 'read %' THEN
        WITH gone AS (
            DELETE FROM scd2_engine.entries
            WHERE id IN (SELECT e.id FROM scd2_engine.entries e
                         WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = e.target)
                           AND scd2_engine.find_journal(e.id, e.portable ->> 'journal', e.target) IS NULL
                         FOR UPDATE SKIP LOCKED)
            RETURNING id)
        DELETE FROM scd2_engine.run_log
        WHERE (id, run_id) IN (SELECT r.id, r.run_id FROM scd2_engine.run_log r
                               WHERE r.id IN (TABLE gone) FOR UPDATE SKIP LOCKED);
    END IF;
END $$;

-- Removes a target's entry and its runs, once its owner has emptied the options.
CREATE FUNCTION scd2_engine.remove_emptied(relation regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    WITH gone AS (DELETE FROM scd2_engine.entries WHERE target = relation AND options = '{}' RETURNING id)
    DELETE FROM scd2_engine.run_log
    WHERE (id, run_id) IN (SELECT r.id, r.run_id FROM scd2_engine.run_log r
                           WHERE r.id IN (TABLE gone) FOR UPDATE SKIP LOCKED);
END $$;

-- Keeps a target's last thousand runs, and those of its journal. If only failures make room for a failure, the latest
-- run stays known however long a target fails.
CREATE FUNCTION scd2_engine.trim_runs(relation regclass, only_failures boolean) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry CONSTANT bigint := (SELECT e.id FROM scd2_engine.entries e WHERE e.target = relation);
    kept  CONSTANT bigint := scd2_engine.first_kept_run(relation);
BEGIN
    WITH surplus AS (
        SELECT r.run_id FROM scd2_engine.run_log r
        WHERE r.id = entry AND (NOT only_failures OR r.status = 'failed' AND r.duration = '0')
        ORDER BY r.run_id DESC OFFSET 1000)
    DELETE FROM scd2_engine.run_log
    WHERE id = entry AND run_id IN (SELECT r.run_id FROM scd2_engine.run_log r
                                    WHERE r.id = entry AND r.run_id IN (TABLE surplus)
                                      AND (r.inserted + r.updated + r.deleted > 0 AND r.run_id >= kept) IS NOT TRUE
                                    FOR UPDATE SKIP LOCKED);
END $$;

-- Lets the catalog's owner delete from scd2.runs, as from the extension's table. It has the caller's rights.
CREATE OR REPLACE FUNCTION scd2_engine.delete_run() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM scd2_engine.run_log r USING scd2_engine.entries e
    WHERE e.target = OLD.target AND (r.id, r.run_id) = (e.id, OLD.run_id);
    RETURN CASE WHEN FOUND THEN OLD END;
END $$;

CREATE OR REPLACE TRIGGER delete_run INSTEAD OF DELETE ON scd2.runs
FOR EACH ROW EXECUTE FUNCTION scd2_engine.delete_run();
