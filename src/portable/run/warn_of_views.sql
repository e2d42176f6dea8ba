-- Views spell out the stored form, and do not follow when it changes.
CREATE FUNCTION scd2_engine.warn_of_views(job scd2_engine.job, before scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    views text := scd2_engine.views_on(job.target, job.roles ->> 'valid_to');
BEGIN
    IF views IS NOT NULL AND (NOT job.roles @> before.roles OR job.vars -> 'new_record' <> before.vars -> 'new_record' OR EXISTS (
        SELECT FROM unnest('{valid_to_current,flag_values,valid_to_offset,time_zone}'::text[]) o WHERE job.options -> o IS DISTINCT FROM before.options -> o)) THEN
        RAISE WARNING 'views on target "%" may read its rows in their old form: %', job.name, views
            USING DETAIL = 'How an open version, an end or a deletion is stored has changed.',
                  HINT = 'Call scd2.create_views and scd2.create_timeline again, and check views of your own.';
    END IF;
END $$;
