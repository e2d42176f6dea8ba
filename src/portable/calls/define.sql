-- The portable edition's part of scd2.define, between the shared steps that begin_define.sql lists.
CREATE FUNCTION scd2_engine.define(target text, given jsonb, force boolean, session jsonb) RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    draft  scd2_engine.draft := scd2_engine.begin_define(target, given, force, session);
    job    scd2_engine.job;
    before scd2_engine.job;
BEGIN
    PERFORM scd2_engine.needs_extension('keep_undo') WHERE draft.options ->> 'keep_undo' <> '0';
    job.target := draft.target;
    IF job.target IS NULL THEN
        -- Others who would create the table wait here. With no event trigger, this is also where dropped targets are
        -- forgotten.
        PERFORM scd2_engine.reserve_name(draft.new_name);
        PERFORM scd2_engine.sweep_dropped();
        job.target := to_regclass(draft.new_name);
    END IF;
    IF job.target IS NOT NULL THEN
        before := scd2_engine.take_first_turn(job.target);
    END IF;

    job.name := draft.name;
    job.writes := true;
    job.clock := clock_timestamp() AT TIME ZONE 'UTC';
    PERFORM scd2_engine.set_zone(draft.options ->> 'time_zone'), scd2_engine.enter_settings(draft.options);
    job := scd2_engine.open_source(scd2_engine.with_options(job, draft.options), false);
    draft := scd2_engine.vet_definition(draft, job.target, job.options, scd2_engine.outline_of(job), before.options,
                                        before.state);
    IF job.target IS NULL THEN
        job.target := draft.target;
        PERFORM scd2_engine.take_first_turn(job.target);
    END IF;

    draft := scd2_engine.fit_columns(draft);
    job.state := draft.state;
    PERFORM scd2_engine.follow_updated_at(job, draft) WHERE draft.before -> 'updated_at' <> job.options -> 'updated_at';
    -- Later changes of the source's columns are for runs to follow.
    PERFORM scd2_engine.sync_columns(job, '[]') WHERE draft.before IS NULL OR draft.outdates_rows;
    job := scd2_engine.map_columns(job);
    PERFORM scd2_engine.save(job);

    PERFORM scd2_engine.fit_rows(draft);
    PERFORM scd2_engine.fill_roles(job, draft.new_roles) WHERE draft.new_roles <> '{}';
    IF draft.adopts THEN
        job := scd2_engine.adopt(job, sets_marks => draft.before IS NULL);
        PERFORM scd2_engine.save(job);
    END IF;
    PERFORM scd2_engine.restate(job, draft.force) WHERE draft.restates;
    RETURN job.target;
END $$;
