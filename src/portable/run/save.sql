-- Stores a job's options and state, in the form that the extension reads too.
CREATE FUNCTION scd2_engine.save(job scd2_engine.job) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE scd2_engine.own_entries t
    SET options = job.options, state = '{"marks": {}, "covered": [], "ahead": [], "has_rows": 0, "columns": []}' || job.state,
        covered = (SELECT coalesce(range_agg(scd2_engine.shown_range(r)), '{}') FROM unnest(scd2_engine.ranges_of(job.state -> 'covered')) r),
        high_water = nullif(greatest(scd2_engine.instant_of(job.state -> 'as_of'),
                                     (SELECT max(scd2_engine.instant_of(value -> 'at')) FROM jsonb_each(job.state -> 'marks'))), '-infinity') AT TIME ZONE 'UTC',
        portable = t.portable || jsonb_strip_nulls(jsonb_build_object('owner', current_user, 'name', scd2_engine.qualified(job.target),
            'tracked', CASE WHEN job.options ? 'check_cols' THEN job.tracked ELSE job.starred END, 'time_columns', job.time_columns))
    WHERE t.target = job.target;
END $$;
