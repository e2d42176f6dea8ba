-- Reads the bounds of a range, either of which may be NULL, and widens it to bucket edges.
CREATE FUNCTION scd2_engine.read_bounds(job scd2_engine.job, range_start text, range_end text) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts timestamp := coalesce(scd2_engine.bound_on_clock(job, range_start, 'range_start'), '-infinity');
    ends   timestamp := coalesce(scd2_engine.bound_on_clock(job, range_end, 'range_end'), 'infinity');
BEGIN
    IF starts >= ends THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('range_start (%s) is not before range_end (%s)',
            scd2_engine.instant_text(starts, job.time_type), scd2_engine.instant_text(ends, job.time_type)),
            'A range leaves out its end: for one day, give that day and the next.');
    END IF;
    RETURN scd2_engine.widen(job, starts, ends) * scd2_engine.span(job.expired, 'infinity');
END $$;
