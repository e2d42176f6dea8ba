-- Coverage stops at the source's newest row, since more may come for the rest of a range. That rest is
-- remembered as "ahead", and counts once later rows show that none did.
CREATE FUNCTION scd2_engine.advance_coverage(INOUT job scd2_engine.job, newest timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    covered   tsmultirange := scd2_engine.ranges_of(job.state -> 'covered');
    merged    tsmultirange := scd2_engine.ranges_in_utc(job.ranges, job.time_type);
    caught_up timestamp := scd2_engine.instant_of(job.state -> 'caught_up');
    reached   timestamp := greatest(scd2_engine.to_utc(newest, job.time_type) + interval '1 us', upper(covered));
    ahead     tsmultirange;
    hole      tsrange;
BEGIN
    IF job.is_catch_up THEN
        -- A catch-up reads all that is new, so the time between its ranges has nothing to merge.
        merged := merged + scd2_engine.span(CASE WHEN isfinite(caught_up) THEN greatest(caught_up, scd2_engine.to_utc(job.begin_at, job.time_type)) ELSE lower(merged) END, reached);
        job.state := scd2_engine.with_instant(job.state, reached, 'caught_up');
    ELSIF reached < upper(merged) AND scd2_engine.exists_row(job.vars ->> 'source', scd2_engine.time_sql(
              job, scd2_engine.span(scd2_engine.to_clock(upper(merged), job.time_type), scd2_engine.to_clock(job.clock, job.time_type)))) THEN
        reached := upper(merged);
    END IF;
    covered := covered + merged * scd2_engine.span('-infinity', reached);
    -- Older ranges ahead of the source are forgotten, and show as missing.
    SELECT coalesce(range_agg(r), '{}') INTO ahead
    FROM (SELECT r FROM unnest(scd2_engine.ranges_of(job.state -> 'ahead') + merged * scd2_engine.span(reached, 'infinity')) r ORDER BY r DESC LIMIT 32) latest;
    FOR hole IN SELECT unnest(ahead * scd2_engine.span('-infinity', reached) - covered) LOOP
        covered := covered + scd2_engine.span(lower(hole), least(upper(hole), scd2_engine.to_utc(scd2_engine.source_time(job, 'min', job.vars ->> 'source', scd2_engine.time_sql(
            job, scd2_engine.span(scd2_engine.to_clock(lower(hole), job.time_type), scd2_engine.to_clock(upper(hole), job.time_type)))), job.time_type)));
    END LOOP;
    job.state := job.state || jsonb_build_object('covered', scd2_engine.ranges_json(covered), 'ahead', scd2_engine.ranges_json(ahead * scd2_engine.span(reached, 'infinity')));
END $$;
