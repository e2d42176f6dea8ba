-- "loaded" has each source's newest loaded_at among the rows that are read. A range moves a mark only if it leaves no new row unread.
CREATE FUNCTION scd2_engine.advance_marks(INOUT job scd2_engine.job, loaded timestamp[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Without loaded_at, rows after the range are after any new mark too.
    unread tsmultirange := scd2_engine.span(job.begin_at, CASE WHEN job.options ? 'loaded_at' THEN 'infinity' ELSE lower(job.ranges) END) - job.ranges;
    mark   timestamp;
BEGIN
    FOR part IN 1 .. cardinality(job.parts) LOOP
        mark := scd2_engine.mark_of(job, part);
        IF job.full_refresh OR loaded[part] > mark AND (job.is_catch_up OR NOT scd2_engine.would_skip_rows(job, part, mark, loaded[part], unread)) THEN
            mark := loaded[part];
        END IF;
        job.state := scd2_engine.with_instant(job.state, mark, 'marks', job.labels[part], 'at');
        IF NOT (job.is_catch_up OR job.full_refresh) AND scd2_engine.ranges_of(job.state -> 'covered') = '{}' THEN
            job.state := scd2_engine.with_instant(job.state, scd2_engine.newest_load(job, part), 'marks', job.labels[part], 'at_first_run');
        END IF;
    END LOOP;
END $$;
