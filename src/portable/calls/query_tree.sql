-- PostgreSQL shows a query's tree only when it is stored, so it becomes a view for a moment.
CREATE FUNCTION scd2_engine.query_tree(query text, path text, owner regrole) RETURNS text
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    tree text;
BEGIN
    -- Parsing can run a domain's check, which is the owner's code.
    IF pg_get_userbyid(owner) <> current_user THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be role %s', owner);
    END IF;
    PERFORM set_config('search_path', path, true);
    EXECUTE 'CREATE TEMP VIEW scd2_query AS ' OPERATOR(pg_catalog.||) query;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

    SELECT w.ev_action::text INTO tree FROM pg_rewrite w WHERE w.ev_class = to_regclass('pg_temp.scd2_query');
    EXECUTE 'DROP VIEW pg_temp.scd2_query';
    RETURN tree;
END $$;

COMMENT ON FUNCTION scd2_engine.query_tree IS 'internal: the parse tree of a query, in the form of a view''s rule';
