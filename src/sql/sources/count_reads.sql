-- How often a tree from read_tree reads any of some tables, also through views. A function counts once if PostgreSQL
-- records that it uses one of them, and so does a constant of a table's row type, as in scd2.changes(NULL::target).
-- Beyond two, the count is not exact.
CREATE FUNCTION scd2_engine.count_reads(tree jsonb, tables regclass[], within oid[] DEFAULT '{}') RETURNS int
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    total int := 0;
    node  jsonb;
    id    oid;
BEGIN
    FOR node IN SELECT jsonb_path_query(tree, 'strict $.** ? (@.rtekind == "0" || @.node == "FUNCEXPR"
                                                              || @.node == "CONST" || @.cterefcount.double() > 1)')
    LOOP
        id := coalesce(node ->> 'relid', node ->> 'funcid', node ->> 'consttype')::oid;
        IF node ? 'ctequery' THEN
            -- A WITH query that is used again. This loop finds its first use by itself.
            total := total + scd2_engine.count_reads(node -> 'ctequery', tables, within);
        ELSIF node ? 'relid' AND id <> ALL (tables) AND EXISTS (SELECT FROM pg_rewrite w WHERE w.ev_class = id
                                                                                             AND w.ev_type = '1') THEN
            -- In PostgreSQL 15 a view's rule names the view itself.
            CONTINUE WHEN id = ANY (within);
            total := total + scd2_engine.count_reads(scd2_engine.view_tree(id), tables, within || id);
        ELSE
            total := total + (
                WITH RECURSIVE reads (class, object) AS (
                    SELECT CASE WHEN node ? 'relid' THEN 'pg_class' WHEN node ? 'funcid' THEN 'pg_proc'
                                ELSE 'pg_type' END::regclass::oid, id
                    UNION
                    SELECT used.* FROM reads r, scd2_engine.objects_used(r.class, r.object) used
                )
                SELECT least(count(*), 1) FROM reads r
                WHERE r.class = 'pg_class'::regclass AND r.object = ANY (tables));
        END IF;
    END LOOP;
    RETURN total;
END $$;
