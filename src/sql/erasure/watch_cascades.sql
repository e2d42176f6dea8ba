-- Begins to keep a write from deleting in other tables. Comes before a write, and gives what refuse_cascaded needs
-- after it. Where this session cannot count deletions, it looks for referring rows now, and gives NULL. "leaving"
-- picks the versions that will go: it is SQL over a row that has the target's name.
CREATE FUNCTION scd2_engine.watch_cascades(target regclass, leaving text) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counts         jsonb := scd2_engine.cascade_counts(target);
    is_distributed boolean := false;
BEGIN
    IF counts IS NOT NULL AND to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE logicalrelid = $1)', to_regclass('pg_dist_partition'))
            INTO is_distributed USING target;
    END IF;
    IF counts IS NULL OR current_setting('track_counts')::boolean AND NOT is_distributed THEN
        RETURN counts;
    END IF;
    PERFORM scd2_engine.foresee_cascade(target, k.id, k.name, k.referencing, k.referenced, leaving, is_distributed)
    FROM scd2_engine.cascade_keys(target) k WHERE leaving IS NOT NULL;
    RETURN NULL;
END $$;
