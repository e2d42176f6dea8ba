-- Moves the bounds of a range outward to bucket edges.
CREATE FUNCTION scd2_engine.widen(job scd2_engine.job, starts timestamp, ends timestamp) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.span(a.starts, CASE WHEN b.starts = widen.ends THEN b.starts ELSE b.ends END)
            FROM scd2_engine.bucket(widen.starts, job.time_type, job.grain) a, scd2_engine.bucket(widen.ends, job.time_type, job.grain) b);
END $$;
