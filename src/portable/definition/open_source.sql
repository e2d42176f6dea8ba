-- Locks and describes the source, and leaves the options that name its columns in their usual spelling.
-- Unlike a new definition, a stored one may list columns that have left the source.
CREATE FUNCTION scd2_engine.open_source(INOUT job scd2_engine.job, is_stored boolean) LANGUAGE plpgsql AS $$
DECLARE
    option     text;
    items      text[];
    names      text[];
    expression scd2_engine.expression;
    lists      jsonb := '{}'::jsonb;
    missing    jsonb := '{}'::jsonb;
    used       text[];
    spent      text[] := '{}'::text[];
BEGIN
    IF job.options ? 'source_query' THEN
        job.labels := '{source_query}';
        SELECT ARRAY[item], fields INTO job.parts, job.source_fields FROM scd2_engine.read_query(job.options ->> 'source_query', job.writes);
    ELSE
        job.labels := scd2_engine.parse_list('source', job.options ->> 'source');
        job := scd2_engine.align_sources(job);
    END IF;
    names := ARRAY(SELECT name FROM unnest(job.source_fields));
    IF job.roles ? 'source' THEN
        job.source_fields := job.source_fields || ROW(job.roles ->> 'source', 'text', -1, 'text', -1, '"default"'::regcollation, false, false, true)::scd2_engine.field;
    END IF;
    job.source_names := ARRAY(SELECT name FROM unnest(job.source_fields));
    PERFORM scd2_engine.refuse_role_names(job, names) WHERE job.roles ->> 'source' = ANY (names);

    job.key := scd2_engine.find_columns(job, 'key', scd2_engine.parse_list('key', job.options ->> 'key'));
    items := coalesce(scd2_engine.parse_list('order_by', job.options ->> 'order_by'), '{}');
    job.descending := ARRAY(SELECT i ~* '\sdesc$' FROM unnest(items) i);
    job.order_by := scd2_engine.find_columns(job, 'order_by', ARRAY(SELECT regexp_replace(i, '\s+(asc|desc)$', '', 'i') FROM unnest(items) i));
    job.options := job.options || jsonb_strip_nulls(jsonb_build_object('key', scd2_engine.name_list(job.key), 'order_by', (
        SELECT string_agg(quote_ident(n) || CASE WHEN d THEN ' DESC' ELSE '' END, ', ') FROM unnest(job.order_by, job.descending) o (n, d))));
    used := job.key || job.order_by || (job.roles ->> 'source');

    FOREACH option IN ARRAY '{updated_at,loaded_at,deleted_when,first_valid_from,valid_until}'::text[] LOOP
        CONTINUE WHEN NOT job.options ? option;
        expression := scd2_engine.read_expression(option, job.options ->> option, job.source_fields, job.source_names);
        job.options := job.options || jsonb_build_object(option, coalesce(quote_ident(expression.bare), btrim(job.options ->> option, E' \t\n\r\f')));
        used := used || expression.columns;
        IF option = 'deleted_when' THEN
            PERFORM scd2_engine.require_boolean(option, expression);
        ELSIF expression.type <> ALL ('{timestamptz,timestamp,date}'::regtype[]) THEN
            PERFORM scd2_engine.fail('datatype_mismatch',
                format('%s "%s" is of type %s, not timestamptz, timestamp or date', option, job.options ->> option, expression.type),
                format('Give an expression that converts it, such as %s.',
                       CASE option WHEN 'first_valid_from' THEN repeat('$', 2) || 'date ''1900-01-01''' || repeat('$', 2) ELSE 'to_timestamp(ts_ms / 1000.0)' END));
        END IF;
        CASE option
            WHEN 'updated_at' THEN job.updated_at := expression;
            WHEN 'loaded_at' THEN job.loaded_at := expression;
            WHEN 'deleted_when' THEN job.deleted_when := expression;
            WHEN 'first_valid_from' THEN job.first_valid_from := expression;
            ELSE job.valid_until := expression;
        END CASE;
    END LOOP;
    job.time_columns := (job.updated_at).columns;

    FOREACH option IN ARRAY '{ignore_cols,overwrite_cols,update_cols,check_cols,partial_cols,delete_scope}'::text[] LOOP
        items := coalesce(scd2_engine.parse_list(option, job.options ->> option), '{}');
        names := scd2_engine.find_columns(job, option, CASE WHEN option IN ('check_cols', 'partial_cols') THEN array_remove(items, '*') ELSE items END,
                                          is_stored AND option <> 'delete_scope');
        IF job.options ? option AND NOT is_stored THEN
            job.options := job.options || jsonb_build_object(option, concat_ws(', ', CASE WHEN '*' = ANY (items) THEN '*' END, nullif(scd2_engine.name_list(names), '')));
        END IF;
        lists := lists || jsonb_build_object(option, names, option || '*', '*' = ANY (items));
        missing := missing || jsonb_build_object(option, ARRAY(
            SELECT scd2_engine.parse_name(i) FROM unnest(array_remove(items, '*')) i WHERE scd2_engine.match_name(i, job.source_names) IS NULL));
    END LOOP;
    SELECT coalesce(array_agg(n) FILTER (WHERE (lists -> 'check_cols' ? n OR (lists -> 'check_cols*')::boolean AND is_starred) AND NOT lists -> 'ignore_cols' ? n), '{}'),
           coalesce(array_agg(n) FILTER (WHERE is_starred), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'overwrite_cols' ? n), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'update_cols' ? n), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'partial_cols' ? n OR (lists -> 'partial_cols*')::boolean AND (is_starred OR is_listed)), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'delete_scope' ? n), '{}')
    INTO job.tracked, job.starred, job.overwritten, job.updated, job.partial, job.scope
    FROM unnest(job.source_names) n, LATERAL (SELECT lists -> 'overwrite_cols' ? n OR lists -> 'update_cols' ? n) l (is_listed),
         LATERAL (SELECT array_position(used, n) IS NULL AND NOT lists -> 'ignore_cols' ? n AND NOT is_listed) s (is_starred);
    -- The bare columns of a period's bounds are not stored a second time.
    spent := ARRAY(SELECT n FROM unnest(ARRAY[(job.updated_at).bare, (job.valid_until).bare]) n WHERE job.strategy = 'periods' AND n <> ALL (job.key || job.tracked));
    job.stored_names := ARRAY(SELECT n FROM unnest(job.source_names) n WHERE n <> ALL (spent));
    PERFORM scd2_engine.refuse_role_names(job, array_remove(job.stored_names, job.roles ->> 'source'));
    job.vars := job.vars || jsonb_build_object('lists', lists, 'missing', missing, 'spent', spent);
END $$;
