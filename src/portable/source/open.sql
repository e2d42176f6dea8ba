-- Fills in job.source, and leaves the options that name its columns in their usual spelling.

-- Refuses source columns that have the name of a bookkeeping column.
CREATE FUNCTION scd2_engine.refuse_role_names(roles jsonb, names text[]) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM scd2_engine.fail('duplicate_column',
        format('the source has a column "%s", which the target needs for bookkeeping', value),
        format('Choose another name with column_names => ''{"%s": "..."}''.', key))
    FROM jsonb_each_text(roles) WHERE value = ANY (names);
END $$;

-- Locks the source, and finds its FROM items and its columns.
CREATE FUNCTION scd2_engine.describe_source(job scd2_engine.job, OUT source scd2_engine.source) LANGUAGE plpgsql AS $$
DECLARE
    -- An audit's copy of the source has that column already.
    label_name text := CASE WHEN job.state -> 'replay' IS NULL THEN job.roles ->> 'source' END;
BEGIN
    IF job.options ? 'source_query' THEN
        source.labels := '{source_query}';
        source.parts := ARRAY[scd2_engine.query_item(job.options ->> 'source_query')];
        source.fields := scd2_engine.query_fields(source.parts[1], job.writes);
    ELSE
        source.labels := scd2_engine.parse_list('source', job.options ->> 'source');
        source.fields := scd2_engine.united_fields(source.labels);
        IF cardinality(source.labels) = 1 AND label_name IS NULL THEN
            source.parts := ARRAY[source.labels[1] || ' source'];
        ELSE
            source.parts := ARRAY(SELECT scd2_engine.aligned_item(label, source.fields, label_name)
                                  FROM unnest(source.labels) label);
        END IF;
    END IF;
    source.item := CASE cardinality(source.parts)
        WHEN 1 THEN source.parts[1]
        ELSE format('(SELECT * FROM %s) source', array_to_string(source.parts, ' UNION ALL SELECT * FROM ')) END;

    source.names := ARRAY(SELECT name FROM unnest(source.fields));
    IF label_name IS NOT NULL THEN
        PERFORM scd2_engine.refuse_role_names(job.roles, source.names) WHERE label_name = ANY (source.names);
        source.names := source.names || label_name;
        source.fields := source.fields
            || ROW(label_name, 'text', -1, 'text', -1, '"default"'::regcollation,
                   false, false, true)::scd2_engine.field;
    END IF;
END $$;

-- The source's columns that the items of a list name. With "is_lenient", those that have left it are passed over.
CREATE FUNCTION scd2_engine.find_columns(
    source scd2_engine.source, option text, items text[], is_lenient boolean DEFAULT false
) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    item  text;
    field scd2_engine.field;
    names text[] := '{}'::text[];
BEGIN
    FOREACH item IN ARRAY coalesce(items, '{}') LOOP
        field := scd2_engine.field_named(source.fields, scd2_engine.read_name(item, source.names));
        CONTINUE WHEN field.name IS NULL AND is_lenient;
        IF field.name IS NULL THEN
            PERFORM scd2_engine.fail('undefined_column',
                format('%s names column "%s", which the source does not have', option, scd2_engine.parse_name(item)),
                format('Its columns are: %s.', scd2_engine.name_list(source.names)));
        ELSIF option IN ('key', 'sequence_by', 'order_by') AND NOT scd2_engine.has_order(field.base) THEN
            PERFORM scd2_engine.fail('undefined_function',
                format('%s column "%s" is of type %s, which has no order', option, field.name, field.type),
                'Cast it in a view or a source_query, to text or jsonb for example.');
        ELSIF field.name = ANY (names) AND option <> 'order_by' THEN
            PERFORM scd2_engine.fail('duplicate_column', format('%s names column "%s" twice', option, field.name),
                'List each column once.');
        END IF;
        names := names || field.name;
    END LOOP;
    RETURN names;
END $$;

-- Reads key, sequence_by and order_by.
CREATE FUNCTION scd2_engine.read_key_and_order(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    items text[];
BEGIN
    job.key := scd2_engine.find_columns(job.source, 'key', scd2_engine.parse_list('key', job.options ->> 'key'));
    job.options := job.options || jsonb_strip_nulls(jsonb_build_object('key', scd2_engine.name_list(job.key)));

    items := coalesce(scd2_engine.parse_list('order_by', job.options ->> 'order_by'), '{}');
    job.source.descending := ARRAY(SELECT item ~* '\sdesc$' FROM unnest(items) item);
    items := ARRAY(SELECT regexp_replace(item, '\s+(asc|desc)$', '', 'i') FROM unnest(items) item);
    job.source.order_by := scd2_engine.find_columns(job.source, 'order_by', items);
    job.options := job.options || jsonb_strip_nulls(jsonb_build_object('order_by', (
        SELECT string_agg(quote_ident(o.name) || scd2_engine.only_if(o.descends, ' DESC'), ', ')
        FROM unnest((job.source).order_by, (job.source).descending) o (name, descends))));

    items := scd2_engine.parse_list('sequence_by', job.options ->> 'sequence_by');
    job.source.sequence := scd2_engine.find_columns(job.source, 'sequence_by', items);
    IF job.options ? 'sequence_by' THEN
        job.options := job.options || jsonb_build_object('sequence_by', scd2_engine.name_list((job.source).sequence));
    END IF;
END $$;

-- Reads the options that are expressions over a source row.
CREATE FUNCTION scd2_engine.read_expressions(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    source     scd2_engine.source := job.source;
    option     text;
    spelling   text;
    expression scd2_engine.expression;
BEGIN
    FOREACH option IN ARRAY '{updated_at,loaded_at,deleted_when,truncated_when,first_valid_from,
                              valid_until}'::text[] LOOP
        CONTINUE WHEN NOT job.options ? option;
        expression := scd2_engine.read_expression(option, job.options ->> option, source.fields, source.names);
        spelling := coalesce(quote_ident(expression.bare), btrim(job.options ->> option, E' \t\n\r\f'));
        job.options := job.options || jsonb_build_object(option, spelling);
        IF option IN ('deleted_when', 'truncated_when') THEN
            PERFORM scd2_engine.require_boolean(option, expression);
        ELSE
            PERFORM scd2_engine.require_time(option, spelling, expression);
        END IF;
        CASE option
            WHEN 'updated_at' THEN source.updated_at := expression;
            WHEN 'loaded_at' THEN source.loaded_at := expression;
            WHEN 'deleted_when' THEN source.deleted_when := expression;
            WHEN 'truncated_when' THEN source.truncated_when := expression;
            WHEN 'first_valid_from' THEN source.first_valid_from := expression;
            ELSE source.valid_until := expression;
        END CASE;
    END LOOP;
    source.time_columns := (source.updated_at).columns;
    job.source := source;
END $$;

-- Reads the options that list columns. Unlike a new definition, a stored one may list some that have left the source.
CREATE FUNCTION scd2_engine.read_lists(INOUT job scd2_engine.job, is_stored boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    source   scd2_engine.source := job.source;
    option   text;
    items    text[];
    names    text[];
    has_star boolean;
BEGIN
    source.lists := '{}';
    source.missing := '{}';
    FOREACH option IN ARRAY '{ignore_cols,overwrite_cols,update_cols,check_cols,partial_cols,delete_scope}'::text[] LOOP
        items := coalesce(scd2_engine.parse_list(option, job.options ->> option), '{}');
        has_star := '*' = ANY (items);
        names := scd2_engine.find_columns(source, option,
            CASE WHEN option IN ('check_cols', 'partial_cols') THEN array_remove(items, '*') ELSE items END,
            is_lenient => is_stored AND option <> 'delete_scope');
        IF job.options ? option AND NOT is_stored THEN
            job.options := job.options || jsonb_build_object(option,
                concat_ws(', ', CASE WHEN has_star THEN '*' END, nullif(scd2_engine.name_list(names), '')));
        END IF;
        source.lists := source.lists || jsonb_build_object(option, names, option || '*', has_star);
        source.missing := source.missing || jsonb_build_object(option, ARRAY(
            SELECT scd2_engine.parse_name(item) FROM unnest(array_remove(items, '*')) item
            WHERE scd2_engine.read_name(item, source.names) <> ALL (source.names)));
    END LOOP;
    job.source := source;
END $$;

-- Says what those lists mean for each column. A star leaves out the columns that have another use.
CREATE FUNCTION scd2_engine.apply_lists(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    source scd2_engine.source := job.source;
    lists  jsonb := source.lists;
    used   text[] := job.key || source.sequence || source.order_by || (job.roles ->> 'source')
                     || (source.updated_at).columns || (source.loaded_at).columns || (source.deleted_when).columns
                     || (source.first_valid_from).columns || (source.valid_until).columns
                     || (source.truncated_when).columns
                     || ARRAY(SELECT n FROM unnest(source.names) n WHERE scd2_engine.is_loader_column(job.options, n));
BEGIN
    SELECT coalesce(array_agg(n) FILTER (WHERE is_checked AND NOT is_ignored), '{}'),
           coalesce(array_agg(n) FILTER (WHERE is_starred), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'overwrite_cols' ? n), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'update_cols' ? n), '{}'),
           coalesce(array_agg(n) FILTER (WHERE is_partial), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'delete_scope' ? n), '{}')
    INTO source.tracked, source.starred, source.overwritten, source.updated, source.partial, source.scope
    FROM unnest(source.names) n,
         LATERAL (SELECT lists -> 'overwrite_cols' ? n OR lists -> 'update_cols' ? n AS is_listed,
                         lists -> 'ignore_cols' ? n AS is_ignored) listed,
         LATERAL (SELECT array_position(used, n) IS NULL AND NOT is_ignored AND NOT is_listed AS is_starred) starred,
         LATERAL (SELECT lists -> 'check_cols' ? n OR (lists -> 'check_cols*')::boolean AND is_starred AS is_checked,
                         lists -> 'partial_cols' ? n
                             OR (lists -> 'partial_cols*')::boolean AND (is_starred OR is_listed) AS is_partial) meant;

    -- The bare columns of a period's bounds are not stored a second time. Nor is a time with the name of valid_from,
    -- if that always holds its value.
    source.stored_names := ARRAY(
        SELECT n FROM unnest(source.names) n
        WHERE (n IN ((source.updated_at).bare, (source.valid_until).bare) AND n <> ALL (job.key || source.tracked)
               AND (job.strategy = 'periods'
                    OR job.is_replay AND n = job.roles ->> 'valid_from' AND NOT job.options ? 'first_valid_from'))
              IS NOT TRUE);
    job.source := source;
END $$;

-- All of the above. "is_stored" says that the definition is not a new one.
CREATE FUNCTION scd2_engine.open_source(INOUT job scd2_engine.job, is_stored boolean) LANGUAGE plpgsql AS $$
BEGIN
    job.source := scd2_engine.describe_source(job);
    job := scd2_engine.read_key_and_order(job);
    job := scd2_engine.read_expressions(job);
    job := scd2_engine.read_lists(job, is_stored);
    job := scd2_engine.apply_lists(job);
    IF job.options ->> 'strategy' = 'dumps' THEN
        job.source := scd2_engine.skip_blank_rows(job);
    END IF;
    PERFORM scd2_engine.refuse_role_names(job.roles, array_remove((job.source).stored_names, job.roles ->> 'source'));
END $$;
