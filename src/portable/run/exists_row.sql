CREATE FUNCTION scd2_engine.exists_row(item text, condition text DEFAULT 'true', OUT answer boolean) LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE %s)', item, condition) INTO answer;
END $$;
