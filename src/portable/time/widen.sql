-- Moves the bounds of a range outward to bucket edges.
CREATE FUNCTION scd2_engine.widen(job scd2_engine.job, starts timestamp, ends timestamp) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.whole_buckets(starts, ends, job.time_type, job.grain);
END $$;
