-- A bound on the target's clock, or NULL.
CREATE FUNCTION scd2_engine.bound_on_clock(job scd2_engine.job, value text, name text) RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.read_instant(scd2_engine.require_unambiguous(value, name), name, job.time_type,
                                    job.time_type = 'date'::regtype OR job.grain NOT IN ('none', 'minute', 'hour'))
$$;
