-- PostgreSQL tells what a query names only when it is stored, so it becomes a view for a moment.
CREATE FUNCTION scd2_engine.query_objects(query text, path text, owner regrole) RETURNS TABLE (class oid, object oid)
LANGUAGE plpgsql STRICT ROWS 3 SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
BEGIN
    -- Parsing can run a domain's check, which is the owner's code.
    IF pg_get_userbyid(owner) <> current_user THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be role %s', owner);
    END IF;
    PERFORM set_config('search_path', path, true);
    EXECUTE 'CREATE TEMP VIEW scd2_query AS ' OPERATOR(pg_catalog.||) query;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

    RETURN QUERY SELECT u.class, u.object
                 FROM to_regclass('pg_temp.scd2_query') view, scd2_engine.objects_used('pg_class'::regclass, view) u;
    EXECUTE 'DROP VIEW pg_temp.scd2_query';
END $$;

COMMENT ON FUNCTION scd2_engine.query_objects IS 'internal: the relations, functions and types that a query names';
