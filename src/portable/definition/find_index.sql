-- An index of the target that leads to a key's versions, or NULL.
CREATE FUNCTION scd2_engine.find_index(job scd2_engine.job) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.chain_index(job.target, job.key, job.roles ->> 'valid_from');
END $$;
