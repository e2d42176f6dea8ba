CREATE FUNCTION scd2_engine.query_tree(query text, path text, owner regrole) RETURNS text
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stored regclass := scd2_engine.query_view(query, path, owner);
    tree   text := (SELECT w.ev_action::text FROM pg_rewrite w WHERE w.ev_class = stored);
BEGIN
    EXECUTE 'DROP VIEW pg_temp.scd2_query';
    RETURN tree;
END $$;

COMMENT ON FUNCTION scd2_engine.query_tree IS 'internal: the parse tree of a query, in the form of a view''s rule';
