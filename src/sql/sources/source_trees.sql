-- The queries of a definition's source, as read_tree gives them: one for each listed relation. The arguments are as
-- for source_objects.
CREATE FUNCTION scd2_engine.source_trees(options jsonb, owner regrole) RETURNS SETOF jsonb
LANGUAGE plpgsql STRICT ROWS 1 SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
BEGIN
    IF options ? 'source_query' THEN
        PERFORM set_config('DateStyle', options ->> 'date_order', true) WHERE options ? 'date_order';
        RETURN NEXT scd2_engine.read_tree(
            scd2_engine.query_tree(options ->> 'source_query', options ->> 'search_path', owner));
        RETURN;
    END IF;
    -- As much of the tree of "TABLE relation" as tells where its columns come from.
    RETURN QUERY
    SELECT jsonb_build_object(
               'rtable', jsonb_build_array(jsonb_build_object('rtekind', '0', 'relid', a.attrelid::text)),
               'targetList', jsonb_agg(jsonb_build_object(
                   'resname', a.attname, 'resjunk', 'false',
                   'expr', jsonb_build_object('node', 'VAR', 'varlevelsup', 0, 'varno', 1, 'varattno', a.attnum))))
    FROM scd2_engine.named_relations(options ->> 'source') relation
    JOIN pg_attribute a ON a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped
    GROUP BY a.attrelid ORDER BY a.attrelid;
END $$;
