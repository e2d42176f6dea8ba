-- Refuses bookkeeping columns that cannot hold all that a run would write to them.
CREATE FUNCTION scd2_engine.vet_form(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts scd2_engine.field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
    ends   scd2_engine.field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_to');
    moved  timestamp := timestamp '2000-01-01' + (job.options ->> 'valid_to_offset')::interval;
BEGIN
    PERFORM scd2_engine.fail('datatype_mismatch', format('column "%s" of target "%s" %s', name, job.name, problem), hint) FROM (
        VALUES (NOT scd2_engine.type_holds(ends, starts), ends.name, format('is coarser than "%s"', starts.name),
                'Ends would be rounded, and versions would overlap. Give valid_to the precision of valid_from.'),
               (scd2_engine.round_to(job, 'valid_to', moved) <> moved, ends.name, format('is too coarse for valid_to_offset (%s)', job.options ->> 'valid_to_offset'),
                'Give a multiple of the column''s smallest step, such as ''1 day'' for a date.'),
               (ends.base = 'date'::regtype AND (job.valid_until).type <> 'date'::regtype, ends.name, 'is a date, and would lose the time of valid_until',
                'Cast valid_until to date, or updated_at and the target''s times to a timestamp.')
        UNION ALL
        SELECT f.base_typmod >= 4 AND length(word) > f.base_typmod - 4, f.name, format('is too short for "%s"', word),
               'Give its true and false with flag_values, as in flag_values => ''Y,N''.'
        FROM unnest('{is_deleted,is_current}'::text[]) role, scd2_engine.field_named(job.fields, job.roles ->> role) f, unnest(scd2_engine.flag_words(job, role)) word
    ) checks (fails, name, problem, hint) WHERE fails;
    PERFORM scd2_engine.fail('undefined_column', format('first_valid_from needs target "%s" to hold updated_at (%s)', job.name, job.options ->> 'updated_at'),
        'Add the columns that updated_at uses, or add column_names => ''{"updated_at": "..."}''.', 'A first version''s valid_from no longer says when its event was.')
    WHERE (job.vars -> 'holds_events')::boolean AND job.vars ->> 'event_at' IS NULL;
END $$;
