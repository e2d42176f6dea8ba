-- Whether a change of an option makes the stored rows mean something else. For some that depends on the values.
CREATE FUNCTION scd2_engine.outdates_rows(option scd2_engine.option, before jsonb, options jsonb) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT option.outdates IS NOT DISTINCT FROM 'rows' AND old IS DISTINCT FROM new
           AND CASE option.name WHEN 'valid_to_current' THEN old IS NOT NULL
                                WHEN 'valid_to_offset' THEN old::interval IS DISTINCT FROM new::interval
                                WHEN 'updated_at' THEN NOT scd2_engine.redates_load(before, options)
                                WHEN 'hard_deletes' THEN 'new_record' IN (old, new)
                                WHEN 'column_names' THEN NOT new::jsonb @> old::jsonb
                                ELSE true END
    FROM (SELECT before ->> option.name, options ->> option.name) change (old, new)
$$;

-- Whether a change of an option that leaves the stored rows their meaning calls for all of the source to be read again.
CREATE FUNCTION scd2_engine.outdates_marks(option scd2_engine.option, old text, new text) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE option.name WHEN 'lookback' THEN new IS NULL
                            WHEN 'prune' THEN new::boolean IS TRUE
                            WHEN 'hard_deletes' THEN true
                            ELSE option.outdates IS NOT DISTINCT FROM 'marks' END
$$;

-- What is left of the state's member "slices" after a change. Without "hash", every day counts as changed, and the
-- counts still tell which days have lost rows. Those of another query, or of other times, would tell nothing.
CREATE FUNCTION scd2_engine.slices_after(draft scd2_engine.draft) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT slices - ARRAY(SELECT unnest('{hash,assumed}'::text[]) WHERE draft.outdates_rows OR draft.outdates_marks)
           || jsonb_build_object('days', (
               SELECT coalesce(jsonb_object_agg(d.key, d.value), '{}') FROM jsonb_each(slices -> 'days') d
               WHERE d.key = ANY ((draft.source).labels) AND NOT draft.outdates_rows
                 AND draft.before -> 'source_query' IS NOT DISTINCT FROM draft.options -> 'source_query'))
    FROM (SELECT draft.state -> 'slices') state (slices)
$$;

-- Names each change of a definition, refuses those that need force, and clears the progress that they outdate.
CREATE FUNCTION scd2_engine.vet_changes(INOUT draft scd2_engine.draft)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    option  scd2_engine.option;
    old     text;
    new     text;
    change  text;
    names   text[];  -- of the options that outdate the rows
    details text[];
    notices text[] := '{}'::text[];
BEGIN
    FOR option IN SELECT * FROM scd2_engine.options() LOOP
        old := draft.before ->> option.name;
        new := draft.options ->> option.name;
        CONTINUE WHEN old IS NOT DISTINCT FROM new;
        change := CASE WHEN option.name = 'source_query' AND old || new IS NOT NULL THEN 'source_query changes'
                       ELSE format('%s changes from %s to %s', option.name, coalesce(quote_literal(old), 'none'),
                                   coalesce(quote_literal(new), 'none')) END;
        IF scd2_engine.outdates_rows(option, draft.before, draft.options) THEN
            names := names || option.name;
            details := details || change;
        ELSIF scd2_engine.outdates_marks(option, old, new) THEN
            draft.outdates_marks := true;
        END IF;
        -- Other SQL seldom depends on the path, which differs between sessions for no reason. A setting that was not
        -- saved has not changed.
        CONTINUE WHEN option.name = 'search_path' AND NOT draft.options ? 'source_query'
                   OR option.kind = 'setting' AND old IS NULL;
        notices := notices || change;
    END LOOP;

    draft.outdates_rows := names IS NOT NULL;
    IF draft.outdates_rows AND NOT (draft.is_empty OR draft.force) THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('changing %s would make the rows of target "%s" mean something else',
                   array_to_string(names, ', '), draft.name),
            'To go ahead, pass force => true.',
            array_to_string(details, ', ') || '.');
    END IF;
    FOREACH change IN ARRAY notices LOOP
        RAISE NOTICE '%: %', draft.name, change;
    END LOOP;

    IF draft.outdates_rows THEN
        draft.state := draft.state - '{marks,covered,ahead,caught_up,as_of,first_dumps}'::text[];
    END IF;
    draft.state := draft.state || jsonb_build_object('marks', (
        SELECT coalesce(jsonb_object_agg(m.key, m.value), '{}') FROM jsonb_each(draft.state -> 'marks') m
        WHERE m.key = ANY ((draft.source).labels) AND NOT draft.outdates_marks));
    IF draft.state ? 'slices' THEN
        draft.state := draft.state || jsonb_build_object('slices', scd2_engine.slices_after(draft));
    END IF;
END $$;
