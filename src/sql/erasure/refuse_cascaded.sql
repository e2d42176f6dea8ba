-- Refuses a write that has deleted rows of another table. "before" is what cascade_counts gave before the write.
CREATE FUNCTION scd2_engine.refuse_cascaded(target regclass, before jsonb) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    after jsonb := scd2_engine.cascade_counts(target);
BEGIN
    -- Where no version went, it was a trigger of the user's that deleted the others.
    PERFORM scd2_engine.refuse_cascade(target, k.name, k.referencing)
    FROM scd2_engine.cascade_keys(target) k
    WHERE after -> k.id::text -> 'versions' <> before -> k.id::text -> 'versions'
      AND after -> k.id::text -> 'holders' <> before -> k.id::text -> 'holders';
END $$;
