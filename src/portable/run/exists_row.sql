-- It is planned as if for all rows. Expecting an early match, the planner would scan a log from its start for one at its end.
CREATE FUNCTION scd2_engine.exists_row(item text, condition text DEFAULT 'true', OUT answer boolean) LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE format('WITH scd2_found AS MATERIALIZED (SELECT FROM %s WHERE %s) SELECT EXISTS (TABLE scd2_found)', item, condition) INTO answer;
END $$;
