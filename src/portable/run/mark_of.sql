CREATE FUNCTION scd2_engine.mark_of(job scd2_engine.job, part int, member text DEFAULT 'at') RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.instant_of(job.state -> 'marks' -> job.labels[part] -> member)
$$;
