-- scd2.chain stores nothing that would show what was inferred, so it reads a log by the key that it is given, in UTC.
CREATE FUNCTION scd2_engine.chain_options(given jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    draft scd2_engine.draft;
BEGIN
    IF NOT given ? 'key' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'key is required',
                                 'Name the columns that identify an entity: key => ''id''.');
    END IF;
    draft.given := given || '{"strategy": "log"}';
    RETURN scd2_engine.complete_options(draft, NULL);
END $$;

COMMENT ON FUNCTION scd2_engine.chain_options IS 'internal: the arguments of scd2.chain as a definition''s options';
