-- The columns of relations that a source's column shows. Of a source_query, only one that it passes on unchanged.
CREATE FUNCTION scd2_engine.columns_behind(options jsonb, name text) RETURNS TABLE (relation oid, origin text)
LANGUAGE sql ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
    SELECT named, name FROM scd2_engine.named_relations(options ->> 'source') named
    WHERE name = ANY (scd2_engine.columns_of(named))
    UNION ALL
    SELECT traced.relation, traced.origin
    FROM scd2_engine.source_trees(options, quote_ident(current_user)::regrole) tree,
         scd2_engine.trace_column(tree, name) traced
    WHERE options ? 'source_query' AND traced.origin IS NOT NULL
$$;

-- Refuses to add a source's column to a target, if a grant on the whole target would show it to a role that may not
-- read it in the source. "clause" is that of ALTER TABLE which adds it. The views that scd2 makes have their reader's
-- rights, so their grants do not count.
--
-- A target is often open to roles that may read nothing of its source. A source_query, or an on_schema_change that was
-- given, is the owner's word that new columns are to reach those.
CREATE FUNCTION scd2_engine.refuse_closed_column(target regclass, options jsonb, name text, clause text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    readers name[] := ARRAY(SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(a.grantee) END
                            FROM pg_class c, aclexplode(c.relacl) a
                            WHERE c.oid = target AND a.privilege_type = 'SELECT' AND a.grantee <> c.relowner);
BEGIN
    IF readers = '{}' THEN
        RETURN;
    END IF;
    PERFORM scd2_engine.fail('insufficient_privilege',
        format('the new column "%s" would reach role "%s", which may not read it in the source', name, reader),
        format('To keep it closed, grant SELECT on the target by column, or set on_schema_change to ''ignore''. '
               'To show it, add it yourself: ALTER TABLE %s %s.', target, replace(clause, ' pg_catalog.', ' '))
        || CASE WHEN reads_others THEN ''
                ELSE ' To show all new columns, set on_schema_change to ''append_new_columns''.' END,
        format('That role may read all of target "%s", but not column "%s" of %s.',
               scd2_engine.table_name(target), behind.origin, behind.relation::regclass))
    FROM scd2_engine.columns_behind(options, name) behind JOIN pg_class c ON c.oid = behind.relation,
         unnest(readers) reader, has_any_column_privilege(reader, c.oid, 'SELECT') reads_others
    WHERE CASE WHEN reads_others AND NOT has_column_privilege(reader, c.oid, behind.origin, 'SELECT') THEN true
               WHEN reads_others AND has_schema_privilege(reader, c.relnamespace, 'USAGE') THEN false
               ELSE options ? 'source' AND scd2_engine.origin_of(options, 'on_schema_change') <> 'given' END;
END $$;
