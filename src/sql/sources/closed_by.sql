-- The name of a relation with row security or column privileges whose data some objects show, or NULL.
--
-- A history shows the data of its source. Its source_query is its owner's code, which is not parsed here: scd2.define
-- has left the answer in the state, where it also outlasts a change of source. A view can show a history
-- that the caller may not read, so this sees the whole catalog. It gives away only a name.
CREATE FUNCTION scd2_engine.closed_by(classes regclass[], objects oid[]) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    RETURN (
        WITH RECURSIVE reads (class, object) AS (
            SELECT named.class::oid, named.object FROM unnest(classes, objects) named (class, object)
            UNION
            SELECT next.*
            FROM reads r,
                 LATERAL (SELECT * FROM scd2_engine.objects_used(r.class, r.object)
                          UNION ALL
                          SELECT r.class, scd2_engine.named_relations(t.options ->> 'source') FROM scd2.targets t
                          WHERE r.class = 'pg_class'::regclass AND t.target = r.object::regclass) next
        )
        SELECT min(CASE WHEN c.relrowsecurity
                             OR EXISTS (SELECT FROM pg_attribute a, aclexplode(a.attacl) granted
                                        WHERE a.attrelid = c.oid AND NOT a.attisdropped
                                          AND granted.grantee <> c.relowner)
                        THEN scd2_engine.qualified_name(c.oid)
                        ELSE (SELECT t.state ->> 'closed_by' FROM scd2.targets t WHERE t.target = c.oid::regclass)
                   END COLLATE "C")
        FROM reads r JOIN pg_class c ON (c.tableoid, c.oid) = (r.class, r.object));
END $$;
