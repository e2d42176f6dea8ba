-- For what needs a source whose rows are events of the past.
CREATE FUNCTION scd2_engine.refuse_replay(job scd2_engine.job, what text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('invalid_parameter_value', format('%s does not apply to strategy "%s"', what, job.strategy),
                CASE job.strategy WHEN 'periods' THEN 'A run reads the whole source, or what key_filter picks. Call scd2.merge with no range.'
                                  ELSE 'Its source holds only the present, so the past cannot be replayed. Call scd2.merge with no range.' END)
            WHERE job.strategy IN ('timestamp', 'check') OR job.strategy = 'periods' AND what <> 'against_source');
END $$;
