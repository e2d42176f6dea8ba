-- It looks through views and functions, as far as PostgreSQL records what they use. A materialized
-- view hides its tables, since merging them does not change it.
CREATE FUNCTION scd2_engine.upstream_targets(targets regclass[]) RETURNS TABLE (target regclass, upstream regclass)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reads (target, class, object) AS (
        SELECT t.target, input.*
        FROM scd2.targets t,
             LATERAL (SELECT 'pg_class'::regclass::oid, scd2_engine.named_relations(t.options ->> 'source')
                      UNION ALL
                      SELECT * FROM scd2_engine.query_inputs(t.options ->> 'source_query', t.options ->> 'search_path')) input
        WHERE t.target = ANY (targets)
        UNION
        SELECT r.target, used.*
        FROM reads r,
             LATERAL (SELECT d.refclassid, d.refobjid
                      FROM pg_class c JOIN pg_rewrite w ON w.ev_class = c.oid
                      JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, w.oid)
                      WHERE (r.class, r.object, c.relkind) = ('pg_class'::regclass, c.oid, 'v')
                      UNION ALL
                      SELECT d.refclassid, d.refobjid FROM pg_depend d
                      WHERE (d.classid, d.objid) = (r.class, r.object) AND r.class = 'pg_proc'::regclass
                      UNION ALL
                      -- As in scd2.changes(NULL::target), and the result of <target>_as_of.
                      SELECT 'pg_class'::regclass, y.typrelid FROM pg_type y
                      WHERE (r.class, r.object) = ('pg_type'::regclass, y.oid)
                      UNION ALL
                      SELECT r.class, i.inhparent FROM pg_inherits i
                      WHERE (r.class, r.object) = ('pg_class'::regclass, i.inhrelid) OFFSET 0) used
    )
    SELECT r.target, r.object FROM reads r
    WHERE r.class = 'pg_class'::regclass AND r.object = ANY (targets) AND r.object <> r.target
$$;

COMMENT ON FUNCTION scd2_engine.upstream_targets IS 'internal: which of these targets read which others';
