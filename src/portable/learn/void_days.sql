-- Under sequence_by, a run on a range or on some keys may void a row by one that no run has merged. If that is taken
-- back, no day differs. So the days of void rows are marked as stale, and the next catch-up merges them again.

-- The time from the first void row to the last, among those that a run merges.
CREATE FUNCTION scd2_engine.void_time(job scd2_engine.job, OUT voided tsmultirange) LANGUAGE plpgsql STABLE AS $$
DECLARE
    ranges tsmultirange := (job.plan).ranges;
BEGIN
    EXECUTE format($sql$
        SELECT scd2_engine.span(scd2_engine.instant(min(at)), scd2_engine.instant(max(at)) + interval '1 us')
        FROM (SELECT at, place < max(place) OVER (PARTITION BY %1$s ORDER BY at, exact_at
                                                  GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS is_void,
                     bool_or(is_merged) OVER (PARTITION BY %1$s) OR %9$L AS takes_part
              FROM (SELECT %2$s, %3$s, %4$s, dense_rank() OVER (ORDER BY %5$s), %6$s
                    FROM %7$s WHERE num_nulls(%5$s) = 0 AND %8$s) r (%1$s, at, exact_at, place, is_merged)) sifted
        WHERE is_void AND takes_part AND scd2_engine.instant(at) >= $1$sql$,
        scd2_engine.each_column_sql(job.key, 'k%s'), scd2_engine.name_list(job.key), (job.mapping).event_time,
        (job.source).updated_at.sql, scd2_engine.name_list((job.source).sequence), scd2_engine.time_sql(job, ranges),
        (job.source).item,
        scd2_engine.timed_sql(job, scd2_engine.span('-infinity', greatest(upper(ranges), job.merged_until)))
            || ' AND ' || (job.plan).key_filter, (job.plan).prune)
    INTO voided USING lower(ranges);
END $$;

-- The member "slices", with some whole days marked as stale.
CREATE FUNCTION scd2_engine.with_stale_days(job scd2_engine.job, INOUT slices jsonb, days tsmultirange)
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    job.state := jsonb_build_object('slices', slices);
    FOR part IN 1 .. cardinality((job.source).parts) LOOP
        slices := jsonb_set(slices, ARRAY['days', (job.source).labels[part]], to_jsonb(scd2_engine.slices_text(
            job, part, days, ARRAY(SELECT set_byte(bytes, 8, get_byte(bytes, 8) | 128)
                                   FROM scd2_engine.stored_slices(job, part, days) WHERE is_within))));
    END LOOP;
END $$;

-- Marks those days, whether or not the run writes.
CREATE FUNCTION scd2_engine.distrust_void_days(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    days tsmultirange;
BEGIN
    IF NOT scd2_engine.is_sequenced(job) OR (job.plan).ranges = '{}'
       OR NOT (job.plan).is_filtered AND ((job.plan).is_catch_up OR (job.plan).full_refresh) THEN
        RETURN;
    END IF;
    days := scd2_engine.whole_days(job, scd2_engine.void_time(job));
    IF days <> '{}' THEN
        job.comparison.if_idle := scd2_engine.with_stale_days(job, (job.comparison).if_idle, days);
        job.state := jsonb_set(job.state, '{slices}', scd2_engine.with_stale_days(job, job.state -> 'slices', days));
    END IF;
END $$;
