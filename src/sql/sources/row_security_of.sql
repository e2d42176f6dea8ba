-- The row security under which the caller reads some objects: one element for each table and role from which it may
-- hide rows. It is stored, so it has names and no OIDs:
--
--     [{"table": "app.orders", "role": "etl", "permissive": ["(region = 'EU'::text)"], "restrictive": []}]
CREATE FUNCTION scd2_engine.row_security_of(classes regclass[], objects oid[]) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    caller CONSTANT oid := quote_ident(current_user)::regrole;
BEGIN
    RETURN (
        -- "reader" is the role whose policies apply to the object, and "actor" is what current_user is there.
        WITH RECURSIVE reads (class, object, reader, actor) AS (
            SELECT named.class::oid, named.object, caller, caller FROM unnest(classes, objects) named (class, object)
            UNION
            SELECT next.*
            FROM reads r,
                 LATERAL (SELECT used.*, CASE WHEN is_invoker THEN r.actor ELSE c.relowner END,
                                 CASE c.relkind WHEN 'm' THEN c.relowner ELSE r.actor END
                          FROM pg_class c, scd2_engine.objects_used(c.tableoid, c.oid) used,
                               coalesce((SELECT o.option_value::boolean FROM pg_options_to_table(c.reloptions) o
                                         WHERE o.option_name = 'security_invoker'), false) is_invoker
                          WHERE (c.tableoid, c.oid) = (r.class, r.object) AND c.relkind IN ('v', 'm')
                          UNION ALL
                          SELECT used.*, runs_as, runs_as
                          FROM pg_proc p, scd2_engine.objects_used(p.tableoid, p.oid) used,
                               LATERAL (SELECT CASE WHEN p.prosecdef THEN p.proowner ELSE r.actor END) f (runs_as)
                          WHERE (p.tableoid, p.oid) = (r.class, r.object)
                          UNION ALL
                          -- A row type stands for its table, which a function then reads.
                          SELECT used.*, r.actor, r.actor FROM scd2_engine.objects_used(r.class, r.object) used
                          WHERE r.class = 'pg_type'::regclass
                          UNION ALL
                          -- A policy may read tables that have policies of their own.
                          SELECT d.refclassid, d.refobjid, r.reader, r.actor
                          FROM scd2_engine.policies_for(r.object, r.reader) p
                          JOIN pg_depend d ON (d.classid, d.objid) = ('pg_policy'::regclass, p.policy)
                          WHERE r.class = 'pg_class'::regclass AND scd2_engine.row_security_applies(r.object, r.reader)
                         ) next
        ), secured AS (
            SELECT scd2_engine.qualified_name(t.object) COLLATE "C" AS "table", pg_get_userbyid(t.reader) AS role,
                   coalesce(array_agg(DISTINCT p.condition COLLATE "C") FILTER (WHERE p.is_permissive), '{}')
                       AS permissive,
                   coalesce(array_agg(DISTINCT p.condition COLLATE "C")
                                FILTER (WHERE NOT p.is_permissive AND p.condition <> 'true'), '{}') AS restrictive
            FROM reads t LEFT JOIN scd2_engine.policies_for(t.object, t.reader) p ON true
            WHERE t.class = 'pg_class'::regclass AND scd2_engine.row_security_applies(t.object, t.reader)
            GROUP BY t.object, t.reader
        )
        SELECT coalesce(jsonb_agg(s ORDER BY s."table", s.role), '[]') FROM secured s
        WHERE NOT ('true' = ANY (s.permissive) AND s.restrictive = '{}'));
END $$;
