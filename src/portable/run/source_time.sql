-- The min or max of updated_at in a FROM item, on the target's clock, or NULL. An index answers it at once.
CREATE FUNCTION scd2_engine.source_time(job scd2_engine.job, extreme text, item text, condition text DEFAULT 'true', OUT at timestamp) LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE format('SELECT scd2_engine.instant(%s(%s)::%s) FROM %s WHERE %s', extreme, (job.updated_at).sql, job.vars ->> 'start_type', item, condition) INTO at;
END $$;
