-- The columns of a definition's source that may have lost their values since the last run. "before" and "now" give each
-- relation that it reads with its columns by number, and '' for one that was dropped.
--
-- "dropped" has the names of the columns that were dropped and added again, or that one of several sources has lost.
-- "names" has those, the columns that show them under another name, and all that are computed.
CREATE FUNCTION scd2_engine.replaced_columns(
    options jsonb, before jsonb, now jsonb, OUT dropped text[], OUT names text[]
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listed text[] := scd2_engine.list_items(options ->> 'source');
BEGIN
    SELECT array_agg(old.name) INTO dropped
    FROM jsonb_each(before) t (relation, columns),
         jsonb_array_elements_text(t.columns) WITH ORDINALITY old (name, number)
    WHERE old.name <> ''
      AND CASE WHEN now -> t.relation ? old.name THEN now -> t.relation ->> (old.number::int - 1) = ''
               ELSE now ? t.relation AND cardinality(listed) > 1 AND t.relation = ANY (listed) END;
    IF dropped IS NULL THEN
        RETURN;
    END IF;

    WITH shown AS (
        SELECT item ->> 'resname' AS name, traced.origin,
               item ->> 'resname' = ANY (dropped) OR traced.origin = ANY (dropped) AS is_replaced
        FROM scd2_engine.source_trees(options, quote_ident(current_user)::regrole) tree,
             jsonb_array_elements(tree -> 'targetList') item,
             scd2_engine.trace_column(tree, item ->> 'resname') traced
    )
    SELECT dropped || array_agg(name) INTO names FROM shown
    WHERE is_replaced OR origin IS NULL;
END $$;

COMMENT ON FUNCTION scd2_engine.replaced_columns IS 'internal: the source''s columns that may have lost their values';
