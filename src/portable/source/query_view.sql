-- PostgreSQL shows what it makes of a query only when that is stored, so it becomes a view, which the caller drops.
CREATE FUNCTION scd2_engine.query_view(query text, path text, owner regrole) RETURNS regclass
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
BEGIN
    -- Parsing can run a domain's check, which is the owner's code.
    IF pg_get_userbyid(owner) <> current_user THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be role %s', owner);
    END IF;
    PERFORM set_config('search_path', path, true);
    EXECUTE 'CREATE TEMP VIEW scd2_query AS ' OPERATOR(pg_catalog.||) query;
    RETURN pg_catalog.to_regclass('pg_temp.scd2_query');
END $$;
