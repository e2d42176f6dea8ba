-- An opened source, with the fields of the type source_outline.
CREATE FUNCTION scd2_engine.outline_of(job scd2_engine.job) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    source scd2_engine.source := job.source;
BEGIN
    RETURN (
        SELECT jsonb_build_object(
            'labels', source.labels, 'first_part', source.parts[1], 'names', source.names,
            'column_types', array_agg(scd2_engine.type_sql(f.type, f.typmod, f.collation_id)),
            'base_types', array_agg(f.base::oid),
            'no_placeholder', array_agg(f.name) FILTER (
                WHERE scd2_engine.unchanged_sql('v', f.base, job.options ->> 'unchanged_value') IS NULL),
            'stored', source.stored_names, 'key', job.key, 'tracked', source.tracked, 'partial', source.partial,
            'mentions', source.lists || jsonb_strip_nulls(jsonb_build_object(
                'key', job.key, 'sequence_by', source.sequence, 'order_by', source.order_by,
                'updated_at', (source.updated_at).columns,
                'loaded_at', (source.loaded_at).columns, 'deleted_when', (source.deleted_when).columns,
                'truncated_when', (source.truncated_when).columns,
                'first_valid_from', (source.first_valid_from).columns, 'valid_until', (source.valid_until).columns)),
            'updated_at', (source.updated_at).sql, 'updated_at_type', (source.updated_at).type::oid,
            'valid_until', (source.valid_until).sql, 'valid_until_type', (source.valid_until).type::oid)
        FROM unnest(source.fields) f);
END $$;

-- The portable edition's part of scd2.define, between the shared steps that begin_define.sql lists.
CREATE FUNCTION scd2_engine.define(target text, given jsonb, force boolean, session jsonb) RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    draft  scd2_engine.draft;
    job    scd2_engine.job;
    before scd2_engine.job;
    error  scd2_engine.error;
BEGIN
    draft := scd2_engine.begin_define(target, given, force, session);
    PERFORM scd2_engine.sweep_queues();
    job.target := draft.target;
    IF job.target IS NULL THEN
        -- Others who would create the table wait here. With no event trigger, this is also where dropped targets are
        -- forgotten.
        PERFORM scd2_engine.reserve_name(draft.new_name);
        PERFORM scd2_engine.sweep_journals(), scd2_engine.sweep_dropped();
        job.target := to_regclass(draft.new_name);
    END IF;
    IF job.target IS NOT NULL THEN
        before := scd2_engine.take_first_turn(job.target);
        PERFORM scd2_engine.sweep_journals() WHERE before.options IS NULL;
    END IF;

    job.name := draft.name;
    job.writes := true;
    job.clock := clock_timestamp() AT TIME ZONE 'UTC';
    PERFORM scd2_engine.set_zone(draft.options ->> 'time_zone'), scd2_engine.enter_settings(draft.options);
    job := scd2_engine.open_source(scd2_engine.with_options(job, draft.options), is_stored => false);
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
    PERFORM scd2_engine.fit_journal(draft);

    PERFORM scd2_engine.fit_rows(draft);
    PERFORM scd2_engine.fill_roles(job, draft.new_roles) WHERE draft.new_roles <> '{}';
    IF draft.adopts THEN
        job := scd2_engine.adopt(job, sets_marks => draft.before IS NULL);
        PERFORM scd2_engine.save(job);
    END IF;
    PERFORM scd2_engine.restate(job, draft.force) WHERE draft.restates;
    RETURN job.target;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
    RAISE;
END $$;
