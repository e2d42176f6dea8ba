-- Does the source have a row of these keys that a run could store, or with "columns" a value in one
-- of them? A deletion brings back only the ignore_cols of its marker. A log's rows in expired time
-- bring nothing back, unless the definition carries values forward from them.
CREATE FUNCTION scd2_engine.source_holds(target regclass, condition text, columns text[]) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    def       scd2.definitions := (SELECT d FROM scd2.definitions d WHERE d.target = source_holds.target);
    settled   timestamptz := (SELECT s.expired_before FROM scd2.status s WHERE s.target = source_holds.target);
    has_value text := CASE WHEN def.unchanged_value IS NULL THEN 'pg_catalog.num_nonnulls(%I)::boolean'
                           ELSE '%I::pg_catalog.text OPERATOR(pg_catalog.<>) %L' END;
    parts     text[] := scd2_engine.list_items(def.source);
    part      text;
    relation  text;
    names     text[];
    overrides jsonb;
    counts    text[];
    probe     text;
BEGIN
    FOREACH part IN ARRAY coalesce(parts, '{NULL}') LOOP
        -- A query may end in a semicolon, and comments after it.
        relation := coalesce(part, format(E'(%s\n)',
                                          regexp_replace(def.source_query, E';(\\s|;|--[^\n]*|/[*][^*]*[*]/)*$', '')));
        probe := format($q$
            SELECT pg_catalog.to_json(nulls.*)
            FROM (SELECT source.* FROM (SELECT) one LEFT JOIN %s source ON false) nulls$q$, relation);
        names := ARRAY(SELECT json_object_keys(scd2_engine.as_owner(target, probe)::json));

        -- The role "source" is the part's name, and a column that only other parts have is NULL.
        SELECT coalesce(jsonb_object_agg(k, quote_nullable(CASE WHEN is_label THEN part END)), '{}')
        INTO overrides
        FROM unnest((scd2.stored_form(target)).key) k, LATERAL (SELECT k = def.column_names ->> 'source') l (is_label)
        WHERE k <> ALL (names) AND (is_label OR cardinality(parts) > 1);

        -- The conditions under which a row counts. One that is NULL is left out.
        counts := ARRAY['true', '(' || scd2_engine.expression_sql(def.deleted_when, names) || ' IS NOT TRUE' || (
            SELECT concat(string_agg(format(' OR pg_catalog.num_nonnulls(%I)::boolean', c), ''), ')')
            FROM unnest(columns) c
            WHERE def.hard_deletes = 'new_record' AND c = ANY (names)
              AND quote_ident(c) = ANY (scd2_engine.list_items(def.ignore_cols)))];
        IF def.strategy IN ('log', 'dumps') AND settled IS NOT NULL
           AND num_nonnulls(def.update_cols, def.overwrite_cols, def.partial_cols) = 0 THEN
            counts := counts || format('(%s OPERATOR(pg_catalog.<) %L::timestamptz) IS NOT TRUE',
                                       scd2_engine.expression_sql(def.updated_at, names), settled);
        END IF;
        IF columns IS NOT NULL THEN
            counts := counts || (
                SELECT format('(%s)', coalesce(string_agg(format(has_value, c, def.unchanged_value), ' OR '), 'false'))
                FROM unnest(columns) c WHERE c = ANY (names));
        END IF;

        probe := format('SELECT 1 FROM (SELECT %s FROM %s source WHERE %s) %I WHERE %s LIMIT 1',
                        scd2_engine.key_sql(target, 'source.%1$I', overrides), relation,
                        array_to_string(counts, ' AND '), scd2_engine.table_name(target), condition);
        IF scd2_engine.as_owner(target, probe) IS NOT NULL THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name THEN
    RAISE EXCEPTION 'cannot tell whether the source of target % still holds these keys: %', target, SQLERRM
        USING ERRCODE = SQLSTATE, HINT = 'Mend the source, or pass force => true.';
END $$;
