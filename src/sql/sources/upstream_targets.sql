-- Which of these targets read which others. The caller must be able to act as the owner of each.
CREATE FUNCTION scd2_engine.upstream_targets(targets regclass[]) RETURNS TABLE (target regclass, upstream regclass)
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH chosen AS MATERIALIZED (
        SELECT t.target, t.options, c.relowner FROM scd2.targets t JOIN pg_class c ON c.oid = t.target
        WHERE t.target = ANY (targets))
    SELECT t.target, r.object FROM chosen t, scd2_engine.objects_read(t.options, t.relowner) r
    WHERE r.class = 'pg_class'::regclass AND r.object = ANY (targets) AND r.object <> t.target
$$;
