LANGUAGE plpgsql
@include src/portable/install/settings.sql
AS $$
BEGIN
    PERFORM scd2_engine.open_target(target, true);
    DELETE FROM scd2.runs r WHERE r.target = forget.target;
    DELETE FROM scd2.targets t WHERE t.target = forget.target;
END $$;
