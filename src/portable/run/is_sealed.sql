-- Whether an entry was written for this table. That of a dropped one keeps its OID, which may come to be anybody's
-- table. That table has neither the same owner, nor the same name, nor the entry's tag.
CREATE FUNCTION scd2_engine.is_sealed(portable jsonb, target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT portable ->> 'owner' = pg_get_userbyid(c.relowner)
                   OR portable ->> 'name' = scd2_engine.qualified(c.oid)
            FROM pg_class c WHERE c.oid = target)
        OR EXISTS (SELECT FROM scd2_engine.own_entries e
                   JOIN scd2_engine.tags t ON (t.relid, t.tag) = (is_sealed.target::oid, e.id::text)
                   WHERE e.target = is_sealed.target AND e.options <> '{}');
END $$;
