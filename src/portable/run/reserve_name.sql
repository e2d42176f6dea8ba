-- Makes others who would create a table of this name wait until the transaction ends, or waits for them.
-- The name stays taken in the index of pg_class. An advisory lock could be held by a role without any privilege.
CREATE FUNCTION scd2_engine.reserve_name(name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %1$s (); DROP TABLE %1$s', name);
EXCEPTION WHEN unique_violation OR duplicate_table THEN
    -- Taking a lock makes the session see the other's table.
    EXECUTE format('LOCK TABLE %s IN ACCESS SHARE MODE', name);
END $$;
