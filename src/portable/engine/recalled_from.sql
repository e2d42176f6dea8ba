-- From when on source rows can give a version a value. Those in expired time do, though they start no version.
CREATE FUNCTION scd2_engine.recalled_from(job scd2_engine.job) RETURNS timestamp LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.is_empty OR job.begin_at > job.expired OR NOT isfinite(job.expired) THEN
        RETURN job.begin_at;
    END IF;
    RETURN coalesce((scd2_engine.bucket(scd2_engine.bound_on_clock(job, job.options ->> 'begin_at', 'begin_at'),
                                        job.time_type, job.grain)).starts, '-infinity');
END $$;
