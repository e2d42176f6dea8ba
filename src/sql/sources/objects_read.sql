-- All that a definition's source reads. It looks through views and functions. A materialized view hides its tables,
-- since a change in them is none in it. The owner is by default the caller.
CREATE FUNCTION scd2_engine.objects_read(
    options jsonb, owner regrole DEFAULT NULL
) RETURNS TABLE (class oid, object oid)
LANGUAGE sql ROWS 3 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reads (class, object) AS (
        SELECT * FROM scd2_engine.source_objects(options, coalesce(owner, quote_ident(current_user)::regrole))
        UNION
        SELECT used.* FROM reads r, scd2_engine.objects_used(r.class, r.object) used
        WHERE NOT EXISTS (SELECT FROM pg_class c WHERE (c.tableoid, c.oid, c.relkind) = (r.class, r.object, 'm'))
    )
    SELECT * FROM reads WHERE object IS NOT NULL
$$;
