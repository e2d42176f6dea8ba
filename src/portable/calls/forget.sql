CREATE FUNCTION scd2.forget(target regclass) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.open_target(target, true);
    DELETE FROM scd2.runs r WHERE r.target = forget.target;
    DELETE FROM scd2.targets t WHERE t.target = forget.target;
END $$;

COMMENT ON FUNCTION scd2.forget IS 'drops a definition, and leaves the table';
