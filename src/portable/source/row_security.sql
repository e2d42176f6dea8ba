-- Keeps a planned run from taking rows that row security newly hides for deleted. On current state it notes them in
-- the plan, and the guard "share" refuses it if it deletes a key. A run that replaces the past is refused here, since
-- it can also erase versions, which no guard counts. Dumps do so when they are read again.
--
-- The source must be locked, so that its policies cannot change.
CREATE FUNCTION scd2_engine.guard_hidden_rows(INOUT job scd2_engine.job)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    replaces boolean := (job.plan).prune OR job.strategy = 'periods' OR job.strategy = 'dumps' AND job.deletes_missing;
    is_whole boolean := NOT (job.plan).is_filtered
                        AND (NOT job.is_replay OR (job.plan).ranges IS NULL OR (job.plan).full_refresh);
    classes  regclass[];
    objects  oid[];
    verdict  record;
BEGIN
    SELECT array_agg(o.class::regclass), array_agg(o.object) INTO classes, objects
    FROM scd2_engine.source_objects(job.options, quote_ident(current_user)::regrole) o;
    verdict := scd2_engine.weigh_row_security(classes, objects, job.state -> 'settled',
        job.is_empty OR (job.plan).force AND is_whole AND (replaces OR job.deletes_missing));
    -- A run that is forced for some keys or some time passes, and settles nothing for the rest.
    IF (job.plan).force THEN
        verdict.hidden_in := NULL;
    END IF;

    job.state := job.state - 'settled' || jsonb_strip_nulls(jsonb_build_object('settled', verdict.remembered));
    IF verdict.hidden_in IS NOT NULL AND replaces THEN
        PERFORM scd2_engine.refuse_hidden_rows(job.name, verdict.hidden_in);
    ELSIF job.deletes_missing THEN
        job.plan.hiding_tables := verdict.hidden_in;
    END IF;
END $$;
