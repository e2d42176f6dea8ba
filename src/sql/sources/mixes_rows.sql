-- Whether one level of a query can give a row the values of rows that differ in one of its columns, "shown". That
-- takes grouping sets, or a window function with an argument whose window is not partitioned by that column.
CREATE FUNCTION scd2_engine.mixes_rows(tree jsonb, shown jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN tree ? 'groupingSets' OR EXISTS (
        SELECT FROM jsonb_array_elements(tree -> 'windowClause') w
        WHERE jsonb_path_exists(tree -> 'targetList',
                                'strict $.** ? (@.winref == $winref && exists (@.args.** ? (@.node == "VAR")))', w)
          AND NOT EXISTS (
              SELECT FROM jsonb_array_elements(w -> 'partitionClause') p
              JOIN jsonb_array_elements(tree -> 'targetList') t ON t -> 'ressortgroupref' = p -> 'tleSortGroupRef'
              WHERE scd2_engine.without_casts(t -> 'expr') - 'location' = shown - 'location'));
END $$;
