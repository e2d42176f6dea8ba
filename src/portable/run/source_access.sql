-- What a job's source names, in the form that the shared routines take.
CREATE FUNCTION scd2_engine.named_objects(job scd2_engine.job, OUT classes regclass[], OUT objects oid[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT array_agg(o.class::regclass), array_agg(o.object) INTO classes, objects
    FROM scd2_engine.source_objects(job.options, quote_ident(current_user)::regrole) o;
END $$;

-- Keeps a planned run from taking rows that row security newly hides for deleted. On current state it gets the
-- variable "hiding_tables", and a guard refuses it if it deletes a key. A run that replaces the past is refused here,
-- since it can also erase versions, which no guard counts. Dumps do so when they are read again.
-- The source must be locked, so that its policies cannot change.
CREATE FUNCTION scd2_engine.guard_hidden_rows(INOUT job scd2_engine.job)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    deletes  boolean := (job.vars -> 'deletes_missing')::boolean;
    replaces boolean := job.prune OR job.strategy = 'periods' OR job.strategy = 'dumps' AND deletes;
    named    record := scd2_engine.named_objects(job);
    verdict  record := scd2_engine.weigh_row_security(named.classes, named.objects, job.state -> 'settled',
                                                      job.is_empty OR job.force AND (replaces OR deletes));
BEGIN
    job.state := job.state - 'settled' || jsonb_strip_nulls(jsonb_build_object('settled', verdict.remembered));
    IF verdict.hidden_in IS NOT NULL AND replaces THEN
        PERFORM scd2_engine.refuse_hidden_rows(job.name, verdict.hidden_in);
    ELSIF verdict.hidden_in IS NOT NULL AND deletes THEN
        job.vars := job.vars || jsonb_build_object('hiding_tables', verdict.hidden_in);
    END IF;
END $$;
