-- The relations whose values a source may show. Unlike scd2_engine.objects_read, this looks behind materialized
-- views, whose readers hold copies too.
--
-- "gives_rows" marks the relations that a target's rows come from. Those are the ones that store rows, with a partition
-- counted as its root, but not the histories that a timeline joins to its first. A source_query that cannot be parsed
-- gives nothing.
CREATE FUNCTION scd2_engine.relations_behind(options jsonb, owner regrole)
RETURNS TABLE (relation regclass, gives_rows boolean)
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reads (class, object, is_joined) AS (
        SELECT *, false FROM scd2_engine.source_objects(options, owner)
        UNION
        SELECT used.*, r.is_joined OR (used.object <> first.history) IS TRUE
        FROM reads r
        LEFT JOIN scd2_engine.first_history(r.object) first (history) ON r.class = 'pg_class'::regclass,
        scd2_engine.objects_used(r.class, r.object) used
    )
    SELECT c.oid, bool_or(NOT r.is_joined AND c.relkind IN ('r', 'p', 'f', 'm') AND NOT c.relispartition)
    FROM reads r JOIN pg_class c ON (c.tableoid, c.oid) = (r.class, r.object) GROUP BY c.oid
$$;
