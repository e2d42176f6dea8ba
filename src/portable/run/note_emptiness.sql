-- Looks whether the target is empty. One that has been emptied starts afresh.
CREATE FUNCTION scd2_engine.note_emptiness(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
BEGIN
    job.is_empty := scd2_engine.is_empty(job);
    IF job.is_empty AND job.state ->> 'has_rows' = '1' THEN
        job.state := job.state - '{marks,covered,ahead,caught_up,as_of,horizon,first_dumps}'::text[]
                     || '{"has_rows": 0}';
    END IF;
    job.horizon := scd2_engine.instant_of(job.state -> 'horizon');
END $$;
