-- The stored options of a target that the caller may see.
CREATE FUNCTION scd2_engine.options_of(target regclass) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := (SELECT t.options FROM scd2.targets t JOIN pg_class c ON c.oid = t.target
                      WHERE t.target = options_of.target);
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'target is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of a history table.';
    ELSIF options IS NULL THEN
        PERFORM scd2_engine.require_may_see(target);
        RAISE EXCEPTION '"%" has no definition', scd2_engine.table_name(target)
            USING ERRCODE = 'undefined_object',
                  HINT = 'Call scd2.define first. scd2.definitions lists the targets that have one.';
    END IF;
    RETURN options;
END $$;
