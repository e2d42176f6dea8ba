-- The first value of a query, under a search path. For a statement that has a user's SQL or names in it, or that may
-- fire a user's trigger.
CREATE FUNCTION scd2_engine.value_under(path text, query text, OUT value text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE query INTO value;
END $$;

-- Runs a command under a search path.
CREATE FUNCTION scd2_engine.execute_under(path text, command text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE command;
END $$;
