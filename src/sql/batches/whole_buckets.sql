-- The time from one instant to another, with both moved outward to bucket edges.
CREATE FUNCTION scd2_engine.whole_buckets(first timestamp, last timestamp, type regtype, grain text)
RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.span(a.starts, CASE WHEN b.starts = last THEN b.starts ELSE b.ends END)
            FROM scd2_engine.bucket(first, type, grain) a, scd2_engine.bucket(last, type, grain) b);
END $$;
