-- Counts a batch in the largest unit that divides it, whose edges it then ends on. With "skips", more
-- than twelve batches in a row without a source row are one.
CREATE FUNCTION scd2_engine.cut_batches(job scd2_engine.job, wanted tsmultirange, batch interval, skips boolean, OUT batches tsrange[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    grains   text[] := '{none,minute,hour,day,week,month,quarter,year}'::text[];
    shortest int[] := '{1,1,60,1440,10080,43200,129600,518400}'::int[];
    months   bigint := extract(year FROM nullif(batch::text, 'infinity')::interval) * 12 + extract(month FROM batch);
    minutes  bigint := months * 43200 + trunc(extract(epoch FROM batch - months * interval '1 month') / 60);
    unit     int := CASE WHEN batch = date_trunc('month', batch) THEN 8 ELSE 5 END;
    stretch  tsrange;
    starts   timestamp;
    ends     timestamp;
    next_row timestamp := '-infinity'::timestamp;
    idle     int := 0;
BEGIN
    IF batch::text ~ '-|inf' OR minutes = 0 THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('batch "%s" is out of range', batch), 'Give an interval of a minute or more, such as ''1 month''.');
    ELSIF minutes < shortest[array_position(grains, job.options ->> 'grain')] THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('batch "%s" is finer than the grain, "%s"', batch, job.options ->> 'grain'),
            format('A bucket cannot be split. Give a batch of one %s or more.', job.options ->> 'grain'));
    END IF;
    WHILE minutes % shortest[unit] <> 0 LOOP
        unit := unit - 1;
    END LOOP;
    batches := '{}';
    FOR stretch IN SELECT unnest(wanted) LOOP
        starts := lower(stretch);
        idle := 0;
        WHILE starts < upper(stretch) LOOP
            -- What is dated in the future makes one batch, however far off it is.
            ends := CASE WHEN starts > scd2_engine.to_clock(job.clock, job.time_type) THEN upper(stretch) ELSE starts END;
            FOR i IN 1 .. least(minutes / shortest[unit], 2147483647) LOOP
                EXIT WHEN ends >= upper(stretch);
                ends := (scd2_engine.bucket(ends, job.time_type, grains[unit])).ends;
            END LOOP;
            ends := upper(scd2_engine.widen(job, starts, least(ends, upper(stretch))));
            IF skips AND next_row < starts THEN
                next_row := coalesce(scd2_engine.source_time(job, 'min', job.vars ->> 'source', scd2_engine.time_sql(job, scd2_engine.span(starts, 'infinity'))), 'infinity');
            END IF;
            idle := CASE WHEN skips AND next_row >= ends THEN idle + 1 ELSE 0 END;
            IF idle > 12 THEN
                ends := greatest(ends, least(upper(stretch), (scd2_engine.bucket((scd2_engine.bucket(next_row, job.time_type, grains[unit])).starts, job.time_type, job.grain)).starts));
                starts := lower(batches[cardinality(batches) - 11]);
                batches := trim_array(batches, 12);
                idle := 0;
            END IF;
            batches := batches || tsrange(starts, ends);
            starts := ends;
            IF cardinality(batches) > 1000000 THEN
                PERFORM scd2_engine.fail('program_limit_exceeded', 'the backfill has more than 1000000 batches', 'Give a longer batch, or a range_start.');
            END IF;
        END LOOP;
    END LOOP;
END $$;
