-- The keys from other tables to a target that have ON DELETE CASCADE, and the tables on each side. The keys are found
-- without pg_class, in which Citus hides the shards that a run writes.
CREATE FUNCTION scd2_engine.cascade_keys(target regclass)
RETURNS TABLE (id oid, name name, referencing regclass, referenced regclass, holders oid[], versions oid[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    family oid[] := scd2_engine.parts_of(target);
BEGIN
    -- A partition on either side has a copy of its parent's key, and the parent's stands for all of them.
    RETURN QUERY
    WITH keys AS (SELECT k.* FROM pg_constraint k WHERE k.confdeltype = 'c' AND k.confrelid = ANY (family))
    SELECT k.oid, k.conname, k.conrelid::regclass, k.confrelid::regclass,
           ARRAY(SELECT unnest(scd2_engine.parts_of(k.conrelid)) EXCEPT SELECT unnest(family)),
           scd2_engine.parts_of(k.confrelid)
    FROM keys k
    WHERE k.conrelid <> ALL (family) AND k.conparentid NOT IN (SELECT parent.oid FROM keys parent)
    ORDER BY k.oid;
END $$;
