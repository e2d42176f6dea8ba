CREATE FUNCTION scd2.forget(target regclass) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.open_target(target, true);
    PERFORM scd2_engine.end_capture(target);
    PERFORM scd2_engine.open_journal(target, '{}');
    PERFORM scd2_engine.leave_expiry(target);
    UPDATE scd2_engine.own_entries e SET options = '{}' WHERE e.target = forget.target;
    PERFORM scd2_engine.remove_emptied(target), scd2_engine.tag_table(target, NULL);
END $$;

COMMENT ON FUNCTION scd2.forget IS 'drops a definition, and leaves the table';
