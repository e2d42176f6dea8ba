-- The target whose versions a function's call returns as they are, or NULL. That is known of <target>_as_of and
-- <target>_at, and, "as_column", of scd2.changes and scd2.states. "call" comes from read_tree.
CREATE FUNCTION scd2_engine.versions_given_by(call jsonb, as_column boolean) RETURNS regclass
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    callee pg_proc := (SELECT p FROM pg_proc p WHERE p.oid = (call ->> 'funcid')::oid);
BEGIN
    IF as_column THEN
        -- A named argument is wrapped in a node, and may stand anywhere.
        RETURN (SELECT c.oid FROM jsonb_array_elements(call -> 'args') argument
                JOIN pg_class c ON c.reltype = (coalesce(argument -> 'arg', argument) ->> 'consttype')::oid
                WHERE callee.pronamespace = 'scd2'::regnamespace AND callee.proname IN ('changes', 'states'));
    END IF;
    RETURN (SELECT c.oid FROM pg_class c
            WHERE c.reltype = callee.prorettype AND c.relnamespace = callee.pronamespace
              AND callee.proname IN (c.relname || '_as_of', c.relname || '_at'));
END $$;
