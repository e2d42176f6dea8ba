-- scd2.define, given its options as text and the caller's settings.
CREATE FUNCTION scd2_engine.define(name text, options jsonb, force boolean, caller_path text, caller_zone text) RETURNS regclass LANGUAGE plpgsql AS $$
DECLARE
    parts      text[];
    job        scd2_engine.job;
    before     scd2_engine.job;
    is_created boolean;
    is_changed boolean;
    given      jsonb := options;
    routine    text[] := '{lookback,keep_undo,on_schema_change,search_path,date_order,interval_style}'::text[];
    needs_zone boolean := options ->> 'time_zone' IS NULL AND caller_zone !~* '^(etc/)?(utc|uct|gmt([-+]?0)?|zulu|universal|greenwich)$|^<\+00>';
BEGIN
    PERFORM scd2_engine.require_writable('scd2.define');
    PERFORM scd2_engine.fail('null_value_not_allowed', 'target is null', 'Give the name of a history table.') WHERE name IS NULL;
    parts := scd2_engine.parse_relation('target', name);
    options := scd2_engine.complete_options(jsonb_strip_nulls(options));

    PERFORM set_config('search_path', caller_path, true);
    options := options || jsonb_build_object('search_path', scd2_engine.name_list(
        ARRAY(SELECT s FROM unnest(current_schemas(false)) s WHERE s !~ '^pg_(toast_)?temp_') || 'pg_temp'::name));
    IF options ? 'source' THEN
        job.labels := ARRAY(SELECT scd2_engine.qualified(scd2_engine.find_source(s)) FROM unnest(scd2_engine.parse_list('source', options ->> 'source')) s);
        PERFORM scd2_engine.fail('duplicate_object', format('source lists %s twice', l), 'List each relation once.') FROM unnest(job.labels) l GROUP BY l HAVING count(*) > 1;
        options := options || jsonb_build_object('source', array_to_string(job.labels, ', '));
    END IF;
    name := (SELECT string_agg(quote_ident(p), '.') FROM unnest(parts) p);
    IF to_regclass(name) IS NULL THEN
        PERFORM scd2_engine.fail('invalid_schema_name', format('schema "%s" does not exist', s), 'Create it first. scd2.define creates only the table.')
        FROM unnest(parts[cardinality(parts) - 1:cardinality(parts) - 1]) s WHERE s <> 'pg_temp' AND to_regnamespace(quote_ident(s)) IS NULL;
        IF cardinality(parts) = 1 AND current_schema IS NOT NULL THEN
            name := format('%I.%s', current_schema, name);
        END IF;
        -- Others who would create the table wait here. With no event trigger, this is also where dropped targets are forgotten.
        PERFORM pg_advisory_xact_lock(hashtext('scd2'), hashtext(name));
        PERFORM scd2_engine.sweep_dropped();
    END IF;
    job.target := to_regclass(name);
    job.name := parts[cardinality(parts)];
    job.writes := true;
    is_created := job.target IS NULL;
    IF NOT is_created THEN
        before := scd2_engine.take_first_turn(job.target);
    END IF;

    PERFORM scd2_engine.set_zone(options ->> 'time_zone'), scd2_engine.enter_settings(options);
    job := scd2_engine.open_source(scd2_engine.with_options(job, options), false);
    job.clock := clock_timestamp() AT TIME ZONE 'UTC';
    -- dbt calls define on every run, so what it once accepted must pass without a word.
    is_changed := job.options - routine IS DISTINCT FROM before.options - routine;
    PERFORM scd2_engine.vet_options(job, given) WHERE is_changed;
    IF is_created THEN
        -- The room on each page lets a version be closed without touching the indexes.
        EXECUTE format('CREATE TABLE %s (%s) WITH (fillfactor = 90)', name, array_to_string(
            ARRAY(SELECT format('%I %s', f.name, scd2_engine.type_sql(f.type, f.typmod, f.collation_id)) FROM unnest(job.source_fields) f WHERE NOT job.vars -> 'spent' ? f.name)
            || ARRAY(SELECT scd2_engine.role_column_sql(job, r) FROM unnest(CASE options ->> 'layout' WHEN 'dbt'
                THEN '{scd_id,updated_at,valid_from,valid_to,is_deleted,is_current,version_number,written_at}'
                ELSE '{valid_from,valid_to,is_deleted,is_current,scd_id,updated_at,version_number,written_at}' END::text[]) r WHERE job.roles ? r), ', '));
        job.target := name;
        before := scd2_engine.take_first_turn(job.target);
    ELSIF scd2_engine.qualified(job.target) = ANY (job.labels) THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('"%s" cannot be both source and target', job.name),
            'The first argument names the history table, which is created if need be.');
    END IF;
    job := scd2_engine.fit_target(job, before, is_created, is_changed, force IS TRUE);
    IF needs_zone AND (job.vars -> 'current')::boolean AND job.time_type <> 'timestamptz'::regtype THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('time_zone is required, because column "%s" has no zone and the session is not in UTC', job.roles ->> 'valid_from'),
            'Give the zone of its values. dbt writes them in the session''s.');
    END IF;
    job := scd2_engine.note_source_access(job, before.options IS NULL, is_created);
    PERFORM scd2_engine.save(job);
    RETURN job.target;
END $$;
