-- For a definition whose updated_at has changed. Stored times are converted only from dates.
CREATE FUNCTION scd2_engine.follow_updated_at(job scd2_engine.job, draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    old_type regtype := (scd2_engine.field_named(scd2_engine.fields_of(job.target),
                                                 scd2_engine.parse_name(draft.before ->> 'updated_at'))).base;
    clauses  text[] := CASE WHEN draft.is_empty OR old_type = 'date'::regtype
                            THEN scd2_engine.retime_sql(job, old_type) END;
BEGIN
    IF clauses <> '{}' THEN
        EXECUTE format('ALTER TABLE %s %s', job.target, array_to_string(clauses, ', '));
    END IF;
END $$;
