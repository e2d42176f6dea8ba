-- Looks for an open version first, so as to leave old partitions unread.
CREATE FUNCTION scd2_engine.is_empty(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT NOT CASE WHEN (SELECT relkind = 'p' FROM pg_class WHERE oid = job.target) THEN scd2_engine.exists_row(job.target || ' source', job.vars ->> 'is_open') ELSE false END
               AND NOT scd2_engine.exists_row(job.target::text));
END $$;
