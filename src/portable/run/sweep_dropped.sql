-- Removes the entries of targets that were dropped.
CREATE FUNCTION scd2_engine.sweep_dropped() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') LIKE 'read %' THEN
        WITH gone AS (
            DELETE FROM scd2.targets t
            WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = t.target)
              AND CASE WHEN t.target::text ~ '^[0-9]+$' THEN pg_try_advisory_xact_lock(hashtext('scd2'), 0) END
            RETURNING target)
        DELETE FROM scd2.runs WHERE target IN (TABLE gone);
    END IF;
END $$;
