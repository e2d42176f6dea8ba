-- Warns of a source of periods that seems to follow another convention than the definition.
CREATE FUNCTION scd2_engine.vet_periods(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    ends   text := job.options ->> 'valid_until';
    step   text;
    marked record;
BEGIN
    IF (job.valid_until).type = (job.updated_at).type THEN
        EXECUTE format('SELECT name FROM (SELECT %1$s AS ends, lead(%2$s) OVER (PARTITION BY %3$s ORDER BY %2$s) AS next FROM %4$s) periods, (%5$s) steps (name, step)
                        GROUP BY name HAVING NOT bool_or(ends = next) AND avg((ends = next - step)::int) > 0.5',
                       (job.valid_until).sql, (job.updated_at).sql, scd2_engine.name_list(job.key), job.parts[1],
                       CASE (job.valid_until).type WHEN 'date'::regtype THEN $q$VALUES ('1', 1)$q$
                            ELSE $q$SELECT format('interval %L', s), s::interval FROM unnest('{1 s,1 ms,1 us}'::text[]) s$q$ END) INTO step;
    END IF;
    IF step IS NOT NULL THEN
        RAISE WARNING 'the ends in valid_until (%) look inclusive', ends
            USING DETAIL = 'Most periods end just before the next begins, and each such gap would be a deletion.',
                  HINT = format('A period leaves out its end. Give valid_until => %L.', ends || ' + ' || step);
    END IF;
    IF NOT job.options ? 'valid_to_current' AND scd2_engine.exists_row(job.parts[1], format('%1$s >= ''9000-01-01'' AND isfinite%1$s', (job.valid_until).sql)) THEN
        RAISE WARNING 'valid_until (%) has ends from the year 9000 on', ends USING DETAIL = 'Such a version would not count as open.',
            HINT = 'If that value marks open periods, set valid_to_current to it, or turn it into NULL with nullif().';
    END IF;
    FOR marked IN SELECT label, (scd2.stored_form(d.target)).is_marker FROM unnest(job.labels) label JOIN scd2.definitions d ON scd2_engine.qualified_name(d.target) = label
                  WHERE d.hard_deletes = 'new_record' AND NOT job.options ? 'deleted_when' LOOP
        RAISE WARNING 'source % is a history with marker rows', marked.label
            USING DETAIL = 'Each would be read as a period in which its deleted key is alive.', HINT = format('Give deleted_when => %L.', marked.is_marker);
    END LOOP;
END $$;
