-- The clauses that give the bookkeeping times the new type of updated_at, if they have its old one.
-- Left as dates, they would keep one version a day.
CREATE FUNCTION scd2_engine.retime_sql(job scd2_engine.job, old_type regtype) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT ARRAY(SELECT scd2_engine.retype_sql(job, f.name, (job.updated_at).type, -1, 0) FROM unnest(scd2_engine.fields_of(job.target)) f
                         WHERE f.name IN (job.roles ->> 'valid_from', job.roles ->> 'valid_to', job.roles ->> 'updated_at')
                           AND f.type = old_type AND old_type <> (job.updated_at).type));
END $$;
