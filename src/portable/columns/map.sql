-- Fills in job.slots and job.mapping.

-- SQL for a stored row's updated_at, or NULL if the target does not hold it.
CREATE FUNCTION scd2_engine.stored_updated_at_sql(job scd2_engine.job, held text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    updated_at scd2_engine.expression := (job.source).updated_at;
BEGIN
    RETURN CASE WHEN updated_at.bare = ANY (held) THEN updated_at.sql
                WHEN job.roles ? 'updated_at' THEN scd2_engine.role_sql(job, 'updated_at')
                WHEN updated_at.columns <@ held AND updated_at.columns <> '{}' THEN updated_at.sql END;
END $$;

-- How the times of source rows and stored rows are read.
CREATE FUNCTION scd2_engine.map_times(job scd2_engine.job, held text[], OUT mapping scd2_engine.mapping)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    updated_at scd2_engine.expression := (job.source).updated_at;
    first      scd2_engine.expression := (job.source).first_valid_from;
    start      scd2_engine.field := scd2_engine.role_field(job, 'valid_from');
    to_start   text := '::' || (job.form).start_type;
BEGIN
    mapping.is_cast := (updated_at.type <> start.base
                        OR start.base_typmod >= 0 AND updated_at.typmod NOT BETWEEN 0 AND start.base_typmod) IS TRUE;
    mapping.event_time := updated_at.sql || scd2_engine.only_if(mapping.is_cast, to_start);
    mapping.stored_time := CASE WHEN (job.source).time_columns <@ held THEN updated_at.sql
                                ELSE scd2_engine.stored_updated_at_sql(job, held) END || to_start;
    mapping.stores_first := (first.columns <@ held) IS TRUE;
    -- Current state need not hold a first version's own instant, but goes by it if it does.
    mapping.holds_events := first.sql IS NOT NULL AND mapping.stored_time IS NOT NULL;

    IF scd2_engine.has_subquery(first.sql) THEN
        PERFORM scd2_engine.fail('feature_not_supported', 'first_valid_from cannot have a subquery',
            'Give an expression over single columns, and do any lookup in a view.');
    ELSIF first.sql IS NOT NULL AND NOT mapping.holds_events AND NOT job.on_current AND job.defined IS NULL THEN
        PERFORM scd2_engine.fail('undefined_column',
            format('first_valid_from needs target "%s" to hold updated_at (%s)',
                   job.name, job.options ->> 'updated_at'),
            'Add the columns that updated_at uses, or add column_names => ''{"updated_at": "..."}''.',
            'A first version''s valid_from no longer says when its event was.');
    END IF;
END $$;

-- The slot of a value that events carry, but that is no column of the target. "stored" may be NULL.
CREATE FUNCTION scd2_engine.helper_slot(alias text, source text, stored text, type text, groups text[] DEFAULT '{}')
RETURNS scd2_engine.slot IMMUTABLE
RETURN ROW(alias, alias, source || '::' || type, coalesce(stored, 'NULL') || '::' || type, type, alias, '=', NULL,
           '{columns,values,present,not_listed,not_updated,not_partial,not_signing}' || groups)::scd2_engine.slot;

-- Those values, as far as the definition needs them.
CREATE FUNCTION scd2_engine.helper_slots(job scd2_engine.job, held text[], OUT slots scd2_engine.slot[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    source  scd2_engine.source := job.source;
    form    scd2_engine.form := job.form;
    is_cast boolean := (job.mapping).is_cast;
    value   text;
BEGIN
    -- updated_at itself, where "at" may differ from it.
    IF job.options ? 'updated_at' AND (is_cast OR NOT job.is_replay) THEN
        slots := slots || scd2_engine.helper_slot('seen', (source.updated_at).sql,
            scd2_engine.stored_updated_at_sql(job, held), (source.updated_at).type::text,
            CASE WHEN job.strategy = 'timestamp' THEN '{observed}' WHEN is_cast THEN '{ordered}' ELSE '{}' END::text[]);
    END IF;
    IF job.options ? 'loaded_at' THEN
        value := (source.loaded_at).sql;
        slots := slots || scd2_engine.helper_slot('loaded', value,
            CASE WHEN (source.loaded_at).bare = ANY (held) THEN value END, (source.loaded_at).type::text, '{ordered}');
    END IF;
    IF job.options ? 'first_valid_from' THEN
        value := (source.first_valid_from).sql || '::' || form.start_type;
        slots := slots || scd2_engine.helper_slot('first_start', value,
            CASE WHEN (job.mapping).stores_first THEN value END, form.clock);
    END IF;
    IF job.options ? 'valid_until' THEN
        value := format($sql$(CASE WHEN %1$s::%2$s < %3$s THEN %1$s::%2$s ELSE 'infinity' END)$sql$,
                        (source.valid_until).sql, form.start_type, form.open_from_sql);
        slots := slots || scd2_engine.helper_slot('period_end', value, NULL, form.clock);
    END IF;
    -- A marker's scd_id derives from that of the version that it ends.
    IF job.on_current AND job.roles ?& '{scd_id,is_deleted}' THEN
        slots := slots || scd2_engine.helper_slot('id', 'NULL', scd2_engine.role_sql(job, 'scd_id'), 'text');
    END IF;
END $$;

-- What decides among the rows of one instant. A stored row is judged only by as much of it as it holds.
CREATE FUNCTION scd2_engine.map_orders(job scd2_engine.job, held text[], spelling text, OUT mapping scd2_engine.mapping)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    source     scd2_engine.source := job.source;
    held_order text;
BEGIN
    mapping := job.mapping;
    WITH criteria (step, place, item, is_held) AS (
        SELECT 1, 0, 'seen', (source.updated_at).bare = ANY (held) WHERE mapping.is_cast AND job.strategy <> 'periods'
        UNION ALL
        SELECT 2, o.place, s.alias || scd2_engine.only_if(o.descends, ' DESC'), s.name = ANY (held)
        FROM unnest(source.sequence || source.order_by,
                    array_fill(false, ARRAY[cardinality(source.sequence)]) || source.descending)
             WITH ORDINALITY o (name, descends, place)
        JOIN unnest(job.slots) s ON s.name = o.name AND 'order_by' = ANY (s.groups)
        UNION ALL
        SELECT 3, 0, 'seen', false WHERE job.strategy = 'periods'
        UNION ALL
        SELECT 4, 0, 'loaded', (source.loaded_at).bare = ANY (held) WHERE job.options ? 'loaded_at')
    SELECT coalesce(string_agg(format(', %s NULLS FIRST', item), '' ORDER BY step, place), ''),
           string_agg(format(', %s NULLS FIRST', item), '' ORDER BY step, place) FILTER (WHERE all_held)
    INTO mapping.source_order, held_order
    FROM (SELECT *, bool_and(is_held IS TRUE) OVER (ORDER BY step, place) AS all_held FROM criteria) c;
    mapping.stored_order := coalesce(', is_source OR NOT gone' || held_order, '');

    SELECT coalesce(string_agg(format(', %s NULLS FIRST', s.plain), ''
                               ORDER BY 'compared' <> ALL (s.groups), s.ordinality), '') || spelling
    INTO mapping.tie_order
    FROM unnest(job.slots) WITH ORDINALITY s
    WHERE s.alias LIKE 'v%' AND NOT s.groups && '{departed,order_by}'
      AND (s.name IS DISTINCT FROM (source.updated_at).bare OR mapping.is_cast);
END $$;

-- Whether a dump's row is just its key, its tracked values and its time, and equal ones are the same.
CREATE FUNCTION scd2_engine.is_plain_dump(job scd2_engine.job, spelling text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.strategy <> 'dumps' OR job.options ?| '{order_by,deleted_when,delete_scope}' THEN
        RETURN false;
    END IF;
    RETURN cardinality((job.source).parts) = 1
       AND (job.source).tracked <> '{}'
       AND job.options ->> 'on_tie' = 'error'
       AND spelling = ''
       AND (SELECT bool_and(s.plain = s.alias AND s.groups && '{keys,tracked,dump_time}') FROM unnest(job.slots) s);
END $$;

-- Looks at the target, and matches its columns with those of the open source.
CREATE FUNCTION scd2_engine.map_columns(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    matched record;
BEGIN
    job := scd2_engine.read_form(job);
    matched := scd2_engine.column_slots(job);
    job.mapping := scd2_engine.map_times(job, matched.held);
    job.slots := matched.slots || scd2_engine.helper_slots(job, matched.held);
    job.mapping := scd2_engine.map_orders(job, matched.held, matched.spelling);
    job.mapping.is_plain_dump := scd2_engine.is_plain_dump(job, matched.spelling);
    job.slots := job.slots || scd2_engine.role_slots(job) || scd2_engine.old_slots(job);

    -- All the rows of a day are cast to its start, and a range within the day must find them.
    job.grain := job.options ->> 'grain';
    IF (job.mapping).is_cast AND job.time_type = 'date'::regtype AND job.grain IN ('none', 'minute', 'hour')
       AND job.strategy <> 'periods' THEN
        job.grain := 'day';
    END IF;
END $$;
