-- The rows deleted so far on both sides of each key that cascades from a target, or NULL if none does.
--
-- No call deletes rows of another table through ON DELETE CASCADE. A query beforehand could not be sure of that: the
-- owner may not be allowed to see those rows, others may be adding some, and a trigger or a move between partitions
-- changes what is deleted. So the write goes ahead, and refuse_cascaded takes it back if the server's own counts of
-- this session's deletions have risen. They need track_counts.
CREATE FUNCTION scd2_engine.cascade_counts(target regclass) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT jsonb_object_agg(k.id, jsonb_build_object(
                       'versions', (SELECT sum(pg_stat_get_xact_tuples_deleted(t)) FROM unnest(k.versions) t),
                       'holders', (SELECT sum(pg_stat_get_xact_tuples_deleted(t)) FROM unnest(k.holders) t)))
            FROM scd2_engine.cascade_keys(target) k);
END $$;
