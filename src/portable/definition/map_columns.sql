-- Matches the source's columns with the target's by name, and sorts them into the groups that the stages use.
CREATE FUNCTION scd2_engine.map_columns(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    appends    boolean := job.options ->> 'on_schema_change' = 'append_new_columns';
    is_current boolean := (job.vars -> 'current')::boolean;
    tracks     boolean := (job.vars -> 'tracks')::boolean;
    spent      jsonb := job.vars -> 'spent';
    start      scd2_engine.field;
    given      scd2_engine.field;
    field      scd2_engine.field;
    slot       scd2_engine.slot;
    name       text;
    is_stored  boolean;
    is_kept    boolean;
    is_cast    boolean;
    kept       text[] := '{}'::text[];
    seen       text;
    event_at   text;
    first      text;
    held_order text;
    spelling   text := '';
    ordering   text[] := '{}'::text[];
BEGIN
    job := scd2_engine.read_form(job);
    job.grain := job.options ->> 'grain';
    start := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
    job.slots := '{}';
    FOREACH name IN ARRAY job.key || ARRAY(SELECT n FROM unnest(job.source_names) n WHERE n <> ALL (job.key)) || ARRAY(
        SELECT n FROM jsonb_array_elements_text(job.state -> 'columns') n WHERE n <> ALL (job.source_names) AND n NOT IN (SELECT value FROM jsonb_each_text(job.roles)))
    LOOP
        given := scd2_engine.field_named(job.source_fields, name);
        field := scd2_engine.field_named(job.fields, name);
        is_stored := NOT field.is_generated AND NOT spent ? name;
        -- A column that a run would add counts in a preview too.
        is_kept := coalesce(is_stored, appends AND given.name IS NOT NULL AND NOT spent ? name);
        IF NOT is_kept THEN
            PERFORM scd2_engine.fail('undefined_column', format('target "%s" has no column "%s" for %s', job.name, name, option),
                'Add the column, or call scd2.define with the names that the target has.')
            FROM unnest('{check_cols,overwrite_cols,update_cols,partial_cols}'::text[]) option WHERE job.vars -> 'lists' -> option ? name;
        END IF;
        CONTINUE WHEN NOT is_kept AND name <> ALL (job.order_by);
        IF is_stored IS NOT TRUE THEN
            field := given;
        END IF;
        kept := kept || CASE WHEN is_stored THEN name END;
        slot := scd2_engine.slot_of(CASE WHEN name = ANY (job.key) THEN 'k' ELSE 'v' END || cardinality(job.slots) + 1, field, given, is_stored IS TRUE, ARRAY(
            SELECT g FROM (SELECT name = ANY (job.key), is_kept AND name <> ALL (job.key) AND given.name IS NOT NULL) k (is_key, is_value),
                 LATERAL (SELECT is_value AND name = ANY (job.tracked), is_value AND name = ANY (job.overwritten), is_value AND name = ANY (job.updated),
                                 is_value AND name = ANY (job.partial), is_value AND job.tracked = '{}' AND name IS DISTINCT FROM job.roles ->> 'source'
                         ) l (is_tracked, is_overwritten, is_updated, is_partial, is_any),
                 LATERAL (VALUES ('columns', true), ('keys', is_key), ('values', NOT is_key), ('written', is_stored), ('scope', name = ANY (job.scope)),
                                 ('updatable', is_stored AND NOT field.is_identity), ('identities', is_stored AND field.is_identity),
                                 ('departed', given.name IS NULL), ('present', NOT is_key AND given.name IS NOT NULL),
                                 ('dump_time', is_value AND NOT is_tracked AND name = (job.updated_at).bare), ('tracked', is_tracked), ('alike', is_tracked OR NOT tracks AND is_value AND name = ANY (job.starred)),
                                 ('overwritten', is_overwritten), ('updated', is_updated), ('not_listed', NOT (is_key OR is_overwritten OR is_updated)),
                                 ('not_updated', NOT (is_key OR is_updated)), ('partial', is_partial), ('not_partial', NOT (is_key OR is_partial)),
                                 ('inherited', is_partial AND NOT (is_overwritten OR is_updated)),
                                 ('partial_overwritten', is_partial AND is_overwritten), ('partial_updated', is_partial AND is_updated),
                                 ('full_overwritten', is_overwritten AND NOT is_partial), ('full_updated', is_updated AND NOT is_partial),
                                 ('state', is_tracked OR is_partial AND NOT (is_overwritten OR is_updated)),
                                 ('compared', is_tracked OR is_overwritten OR is_updated OR is_any),
                                 ('observed', is_tracked OR is_overwritten OR is_updated OR is_any),
                                 ('order_by', name = ANY (job.order_by)), ('ordered', name = ANY (job.order_by))) v (g, is_in)
            WHERE is_in));
        IF 'partial' = ANY (slot.groups) THEN
            slot.unchanged := coalesce(scd2_engine.unchanged_sql(slot.alias, field.base, job.options ->> 'unchanged_value'), 'false');
        END IF;
        -- Equal values may differ in their bytes, and the choice between them must not be left to chance.
        spelling := spelling || CASE WHEN field.base = 'numeric'::regtype AND field.base_typmod < 0 THEN format(', scale(%s) NULLS FIRST', slot.alias)
                                     WHEN field.base IN ('real'::regtype, 'float8'::regtype) THEN format(', (%1$s = 0 AND %1$s::text = ''-0'') NULLS FIRST', slot.alias)
                                     WHEN slot.equal <> '=' OR field.base IN ('interval'::regtype, 'jsonb'::regtype) OR field.base = 'bpchar'::regtype AND field.base_typmod < 0
                                       OR slot.plain = slot.alias AND (SELECT typcategory IN ('A', 'C', 'R') FROM pg_type WHERE oid = field.base)
                                       OR EXISTS (SELECT FROM pg_collation WHERE oid = field.collation_id AND NOT collisdeterministic)
                                     THEN format(', concat(%s) COLLATE "C"', slot.alias) ELSE '' END;
        job.slots := job.slots || slot;
    END LOOP;

    PERFORM scd2_engine.fail('feature_not_supported', 'first_valid_from cannot have a subquery', 'Give an expression over single columns, and do any lookup in a view.')
    WHERE scd2_engine.has_subquery((job.first_valid_from).sql);
    is_cast := (job.updated_at).type <> start.base OR start.base_typmod >= 0 AND (job.updated_at).typmod NOT BETWEEN 0 AND start.base_typmod;
    -- All the rows of a day are cast to its start, and a range within the day must find them.
    IF is_cast AND start.base = 'date'::regtype AND job.grain IN ('none', 'minute', 'hour') AND job.strategy <> 'periods' THEN
        job.grain := 'day';
    END IF;
    first := (job.first_valid_from).sql || '::' || (job.vars ->> 'start_type');
    seen := CASE WHEN (job.updated_at).bare = ANY (kept) THEN (job.updated_at).sql
                 ELSE coalesce(job.vars ->> 'updated_at_column', CASE WHEN (job.updated_at).columns <@ kept THEN (job.updated_at).sql END) END;
    event_at := CASE WHEN job.time_columns <@ kept THEN (job.updated_at).sql ELSE seen END || '::' || (job.vars ->> 'start_type');
    job.slots := job.slots || ARRAY(
        SELECT ROW(alias, alias, format('%s::%s', source, type), format('%s::%s', coalesce(stored, 'NULL'), type), type, alias, '=', NULL,
                   '{columns,values,present,not_listed,not_updated,not_partial}' || groups::text[])::scd2_engine.slot
        FROM (VALUES
            ('seen', (job.updated_at).sql, seen, (job.updated_at).type::text,
             CASE WHEN job.strategy = 'timestamp' THEN '{observed}' WHEN is_cast THEN '{ordered}' ELSE '{}' END, is_cast OR is_current OR job.strategy = 'periods'),
            ('loaded', (job.loaded_at).sql, CASE WHEN (job.loaded_at).bare = ANY (kept) THEN (job.loaded_at).sql END, (job.loaded_at).type::text, '{ordered}', true),
            ('first_start', first, CASE WHEN (job.first_valid_from).columns <@ kept THEN first END, job.vars ->> 'clock', '{}', true),
            ('period_end', format('(CASE WHEN %1$s::%2$s < %3$s THEN %1$s::%2$s ELSE ''infinity'' END)', (job.valid_until).sql, job.vars ->> 'start_type', job.vars ->> 'open_from'), NULL,
             job.vars ->> 'clock', '{}', job.options ? 'valid_until'),
            ('id', 'NULL', job.vars ->> 'scd_id_column', 'text', '{}', is_current AND job.roles ?& '{scd_id,is_deleted}')
        ) helpers (alias, source, stored, type, groups, is_needed) WHERE is_needed AND source IS NOT NULL);

    -- What decides among the rows of one instant. A stored row is judged only by as much of it as it holds.
    SELECT coalesce(array_agg(format(', %s%s NULLS FIRST', alias, CASE WHEN d THEN ' DESC' END) ORDER BY place), '{}'),
           string_agg(format(', %s%s NULLS FIRST', alias, CASE WHEN d THEN ' DESC' END), '' ORDER BY place) FILTER (WHERE is_held)
    INTO ordering, held_order
    FROM (SELECT *, bool_and(is_own) OVER (ORDER BY place) AS is_held FROM (
        SELECT s.alias, o.d, o.i AS place, s.name = ANY (kept) IS TRUE AS is_own
        FROM unnest(job.order_by, job.descending) WITH ORDINALITY o (n, d, i) JOIN unnest(job.slots) s ON s.name = o.n AND 'order_by' = ANY (s.groups)
        UNION ALL SELECT 'seen', false, 0, (job.updated_at).bare = ANY (kept) IS TRUE WHERE is_cast AND job.strategy <> 'periods'
        UNION ALL SELECT 'seen', false, 998, false WHERE job.strategy = 'periods'
        UNION ALL SELECT 'loaded', false, 999, (job.loaded_at).bare = ANY (kept) IS TRUE WHERE job.options ? 'loaded_at') k) o;

    job.vars := job.vars || jsonb_build_object(
        'source', CASE cardinality(job.parts) WHEN 1 THEN job.parts[1] ELSE format('(SELECT * FROM %s) source', array_to_string(job.parts, ' UNION ALL SELECT * FROM ')) END,
        'time', CASE WHEN is_cast THEN format('%s::%s', (job.updated_at).sql, job.vars ->> 'start_type') ELSE (job.updated_at).sql END,
        'has_parts', cardinality(job.parts) > 1, 'is_cast', is_cast IS TRUE, 'deleted_when', coalesce((job.deleted_when).sql, 'false'),
        'seen', CASE WHEN job.options ? 'updated_at' AND (is_cast OR is_current) THEN 'c.seen' END, 'inherits_id', is_current AND job.roles ? 'is_deleted',
        'order', array_to_string(ordering, ''), 'stored_order', coalesce(', is_source OR NOT gone' || held_order, ''),
        'tie_order', (SELECT coalesce(string_agg(format(', %s NULLS FIRST', plain), '' ORDER BY 'compared' <> ALL (groups), ordinality), '')
                      FROM unnest(job.slots) WITH ORDINALITY s WHERE alias LIKE 'v%' AND NOT groups && '{departed,order_by}'
                        AND (s.name IS DISTINCT FROM (job.updated_at).bare OR is_cast)) || spelling,
        'compared_names', (SELECT format('%L::text[]', '{""}' || array_agg(s.name)) FROM unnest(job.slots) s WHERE 'compared' = ANY (groups)),
        'partial_names', (SELECT format('%L::text[]', '{""}' || array_agg(s.name)) FROM unnest(job.slots) s WHERE 'partial' = ANY (groups)),
        -- A dump's row is just its key, its tracked values and its time, and equal ones are the same.
        'is_plain_dump', job.strategy = 'dumps' AND job.tracked <> '{}' AND spelling = '' AND cardinality(job.parts) = 1 AND job.options ->> 'on_tie' = 'error'
            AND NOT job.options ?| '{order_by,deleted_when,delete_scope}'
            AND (SELECT bool_and(plain = alias AND groups && '{keys,tracked,dump_time}') FROM unnest(job.slots)),
        'stores_first', (job.first_valid_from).columns <@ kept IS TRUE, 'first_valid_from', job.options ? 'first_valid_from', 'event_at', event_at,
        -- Current state need not hold a first version's own instant, but goes by it if it does.
        'holds_events', job.options ? 'first_valid_from' AND (event_at IS NOT NULL OR NOT is_current));
    IF job.options ? 'first_valid_from' AND event_at IS NULL AND NOT is_current THEN
        PERFORM scd2_engine.fail('undefined_column',
            format('first_valid_from needs target "%s" to hold updated_at (%s)', job.name, job.options ->> 'updated_at'),
            'Add the columns that updated_at uses, or add column_names => ''{"updated_at": "..."}''.',
            'A first version''s valid_from no longer says when its event was.');
    END IF;
    job := scd2_engine.map_roles(job);
END $$;
