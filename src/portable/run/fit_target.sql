-- Fits a table, its rows and its state to a definition. "before" has no options if the definition is new.
CREATE FUNCTION scd2_engine.fit_target(INOUT job scd2_engine.job, before scd2_engine.job, is_created boolean, is_changed boolean, force boolean) LANGUAGE plpgsql AS $$
DECLARE
    is_new      boolean := before.options IS NULL;
    is_empty    boolean := NOT scd2_engine.exists_row(job.target::text);
    new_meaning boolean := NOT is_new AND scd2_engine.vet_changes(job, before, NOT (is_empty OR force));
    names       text[] := ARRAY(SELECT name FROM unnest(scd2_engine.fields_of(job.target)));
    added       text[] := '{}'::text[];
    role        text;
    old_type    regtype;
    clauses     text[];
    index       regclass;
BEGIN
    job.state := coalesce(before.state, jsonb_build_object('columns', job.stored_names));
    IF new_meaning THEN
        job.state := job.state - '{marks,covered,ahead,caught_up,as_of,first_dumps}'::text[];
    ELSIF EXISTS (SELECT FROM unnest('{source_query,loaded_at,begin_at}'::text[]) o WHERE job.options -> o IS DISTINCT FROM before.options -> o) THEN
        job.state := job.state - 'marks';
    END IF;
    job.state := job.state || jsonb_build_object('has_rows', greatest((job.state -> 'has_rows')::int, (NOT is_empty)::int), 'marks', (
        SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(job.state -> 'marks') WHERE key = ANY (job.labels)));

    -- The uniqueness of the old index would hinder a new key.
    index := CASE WHEN before.key <> job.key THEN scd2_engine.find_index(before) END;
    IF (SELECT indnullsnotdistinct AND indnkeyatts = cardinality(before.key) + 1 FROM pg_index
        WHERE indexrelid = index AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = index)) THEN
        PERFORM scd2_engine.fail('dependent_objects_still_exist',
            format('cannot change the key of target "%s", because the index on its old key is its replica identity', job.name),
            'Choose another identity first, with ALTER TABLE ... REPLICA IDENTITY.',
            format('Index %s would have to go, and subscribers could no longer follow updates.', scd2_engine.qualified(index)))
        FROM pg_index WHERE indexrelid = index AND indisreplident;
        EXECUTE 'DROP INDEX ' || index;
    END IF;
    IF before.key <> job.key AND NOT is_empty THEN
        RAISE WARNING 'the rows of target "%" were chained by its old key', job.name
            USING DETAIL = 'They stay as they are, and an open one stays open until a run meets it under the new key.',
                  HINT = 'Chain them anew with full_refresh => true, or correct them by hand and call scd2.verify.';
    END IF;
    -- A key column of NULLs would make one key of all the rows.
    PERFORM scd2_engine.fail('undefined_column', format('target "%s" has rows, but no column "%s" for the key', job.name, k),
                             'Add and fill the column, or give the key that the rows have.')
    FROM unnest(job.key) k WHERE is_new AND NOT is_empty AND k <> ALL (names);

    FOREACH role IN ARRAY '{valid_from,valid_to,is_deleted,is_current,scd_id,updated_at,source,version_number,written_at}'::text[] LOOP
        CONTINUE WHEN NOT job.roles ? role OR job.roles ->> role = ANY (names);
        IF before.roles ->> role = ANY (names) THEN
            EXECUTE format('ALTER TABLE %s RENAME %I TO %I', job.target, before.roles ->> role, job.roles ->> role);
            names := array_remove(names, before.roles ->> role);
        ELSIF NOT is_empty AND role LIKE 'valid%' THEN
            PERFORM scd2_engine.fail('undefined_column', format('target "%s" has rows, but no column "%s"', job.name, job.roles ->> role),
                format('Name its own column with column_names => ''{"%s": "..."}'', or set layout.', role));
        ELSE
            EXECUTE format('ALTER TABLE %s ADD %s', job.target, scd2_engine.role_column_sql(job, role));
            added := added || role;
        END IF;
    END LOOP;
    -- Stored times are converted only from dates.
    IF before.options -> 'updated_at' <> job.options -> 'updated_at' THEN
        old_type := (scd2_engine.field_named(scd2_engine.fields_of(job.target), scd2_engine.parse_name(before.options ->> 'updated_at'))).base;
        clauses := CASE WHEN is_empty OR old_type = 'date'::regtype THEN scd2_engine.retime_sql(job, old_type) END;
        IF clauses <> '{}' THEN
            EXECUTE format('ALTER TABLE %s %s', job.target, array_to_string(clauses, ', '));
        END IF;
    END IF;
    -- Later changes of the source's columns are for runs to follow.
    PERFORM scd2_engine.sync_columns(job, '[]') WHERE is_new OR new_meaning;

    job := scd2_engine.map_columns(job);
    PERFORM scd2_engine.fail('too_many_columns', format('key has %s columns', cardinality(job.key)), 'An index has room for 31 and valid_from. Join some in a view.')
    WHERE cardinality(job.key) > 31;
    PERFORM scd2_engine.vet_form(job) WHERE is_changed;
    PERFORM scd2_engine.warn_of_views(job, before) WHERE NOT is_new;
    PERFORM scd2_engine.vet_rows(job) WHERE is_new AND NOT (is_empty OR force);
    PERFORM scd2_engine.rewrite_roles(job, before, added, force) WHERE NOT is_empty;
    IF (CASE WHEN is_new THEN NOT is_created ELSE new_meaning AND NOT is_empty END) THEN
        job := scd2_engine.adopt(job, is_new, force);
    ELSIF NOT is_empty AND before.state ->> 'has_rows' = '0' THEN
        job := scd2_engine.adopt(job, false, true);
    END IF;
    PERFORM scd2_engine.restate(job, force) WHERE NOT is_empty AND (is_new OR force) AND job.options ?| '{overwrite_cols,first_valid_from}';
END $$;
