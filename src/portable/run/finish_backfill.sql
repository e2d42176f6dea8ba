CREATE FUNCTION scd2_engine.finish_backfill(target regclass, options jsonb, marks jsonb) RETURNS void LANGUAGE plpgsql STRICT AS $$
DECLARE
    job     scd2_engine.job := scd2_engine.begin_run(target, true);
    covered tsmultirange := scd2_engine.ranges_of(job.state -> 'covered');
BEGIN
    -- Between batches, another session may have changed the definition or emptied the target.
    IF covered <> '{}' AND job.options = options THEN
        FOR part IN 1 .. cardinality(job.labels) LOOP
            job.state := scd2_engine.with_instant(job.state, greatest(scd2_engine.mark_of(job, part), scd2_engine.instant_of(marks -> job.labels[part])),
                                                  'marks', job.labels[part], 'at');
        END LOOP;
        job.state := scd2_engine.with_instant(job.state, upper(covered), 'caught_up');
        PERFORM scd2_engine.save(job);
    END IF;
END $$;
