-- Refuses to adopt rows that seem to be in another form than the definition says.
CREATE FUNCTION scd2_engine.vet_rows(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    usual  text[] := '{0,1 day,1 second,1 ms,1 microsecond}'::text[];
    counts bigint[] := CASE WHEN NOT job.options ? 'valid_to_offset' THEN scd2_engine.count_gaps(job, usual::interval[]) END;
    role   text;
    words  text[];
    others text;
BEGIN
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('the ends in column "%s" of target "%s" look inclusive', job.roles ->> 'valid_to', job.name),
        format('Say so with valid_to_offset => %L. If these are true gaps, pass force => true.', usual[i]),
        format('Most versions end %s before the next one begins, and none ends just there.', usual[i]))
    FROM generate_series(2, 5) i WHERE counts[1] = 0 AND counts[i] * 2 > counts[6];

    FOREACH role IN ARRAY '{is_deleted,is_current}'::text[] LOOP
        words := scd2_engine.flag_words(job, role);
        CONTINUE WHEN words IS NULL OR (scd2_engine.field_named(job.fields, job.roles ->> role)).base = 'boolean'::regtype;
        EXECUTE format('SELECT string_agg(v, '', '') FROM (SELECT DISTINCT quote_literal(%1$I::text) FROM %2$s WHERE %3$s ORDER BY 1 LIMIT 3) others (v)', job.roles ->> role, job.target,
                       format(CASE words WHEN '{True,False}' THEN 'lower(%I::text) NOT IN (''true'', ''false'')' ELSE '%I NOT IN (%L, %L)' END, job.roles ->> role, words[1], words[2]))
            INTO others;
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('column "%s" of target "%s" holds other values than a run would write', job.roles ->> role, job.name),
            'Give its true and false with flag_values, as in flag_values => ''Y,N'', or pass force => true.',
            format(CASE WHEN (scd2_engine.field_named(job.fields, job.roles ->> role)).base::text LIKE '%int%' THEN 'It holds %s, and a run writes (%s) and (%s).'
                        ELSE 'It holds %s, and a run writes %L and %L.' END, others, words[1], words[2]))
        WHERE others IS NOT NULL;
    END LOOP;
END $$;
