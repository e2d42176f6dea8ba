-- Warns of periods whose ends seem to follow another convention.
CREATE FUNCTION scd2_engine.warn_of_ends(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    ends text := job.options ->> 'valid_until';
BEGIN
    IF (job.valid_until).type = 'date'::regtype AND (job.updated_at).type = 'date'::regtype AND scd2_engine.exists_row(
        format('(SELECT %1$s AS ends, lead(%2$s) OVER (PARTITION BY %3$s ORDER BY %2$s) AS next FROM %4$s) periods',
               (job.valid_until).sql, (job.updated_at).sql, scd2_engine.name_list(job.key), job.parts[1]),
        'true HAVING NOT bool_or(ends = next) AND avg((ends + 1 = next)::int) > 0.5') THEN
        RAISE WARNING 'the ends in valid_until (%) look inclusive', ends
            USING DETAIL = 'Most periods end one day before the next begins, and each such day would be a deletion.',
                  HINT = format('A period leaves out its end. Give valid_until => %L.', ends || ' + 1');
    END IF;
    IF NOT job.options ? 'valid_to_current' AND scd2_engine.exists_row(job.parts[1], format('%1$s >= ''9000-01-01'' AND isfinite%1$s', (job.valid_until).sql)) THEN
        RAISE WARNING 'valid_until (%) has ends from the year 9000 on', ends USING DETAIL = 'Such a version would not count as open.',
            HINT = 'If that value marks open periods, set valid_to_current to it, or turn it into NULL with nullif().';
    END IF;
END $$;
