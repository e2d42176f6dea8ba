-- A full join is a left join to a first history that lacks nothing. So that history gets a row without values for each
-- key and time that only the others have.

-- If a history is joined by the timeline's key, the place in its own key of each column of that one. Otherwise NULL.
-- "wanted" has the values of each history's key. They must be plain columns: of the first history's key, or of the key
-- of another history that has it.
CREATE FUNCTION scd2_engine.shared_key(targets regclass[], aliases text[], wanted text[], place int) RETURNS int[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    word   CONSTANT text := E'(?:"(?:[^"]|"")+"|[^\\W\\d][\\w$]*)';
    width  int := cardinality((scd2.stored_form(targets[1])).key);
    -- A comment or a parenthesis does not make a column an expression.
    list   text := regexp_replace(wanted[place], E'("[^"]*")|--[^\n]*|[()]', E'\\1 ', 'g');
    places int[];
BEGIN
    IF place = 1 THEN
        RETURN ARRAY(SELECT generate_series(1, width));
    ELSIF list || ',' !~ format(E'^(?:\\s*%1$s(?:\\s*\\.\\s*%1$s)?\\s*,)+$', word) THEN
        RETURN NULL;
    END IF;

    SELECT array_agg(item.n ORDER BY part) INTO places
    FROM unnest(scd2_engine.list_items(list)) WITH ORDINALITY item (sql, n),
         parse_ident(item.sql) name,
         generate_series(1, place - 1) holder,
         array_position(scd2_engine.shared_key(targets, aliases, wanted, holder),
                        array_position((scd2.stored_form(targets[holder])).key, name[cardinality(name)])) part
    WHERE part IS NOT NULL AND (cardinality(name) = 1 OR name[1] = aliases[holder])
    HAVING count(*) = width AND count(DISTINCT part) = width AND cardinality(scd2_engine.list_items(list)) = width;
    RETURN places;
END $$;

-- "wanted", with each history that has the timeline's key joined to the first one's columns. Those of another history
-- are NULL wherever that has no version.
CREATE FUNCTION scd2_engine.full_join_keys(targets regclass[], aliases text[], wanted text[]) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(coalesce(shared.list, wanted[n]) ORDER BY n)
    FROM generate_subscripts(targets, 1) n,
         LATERAL (SELECT string_agg(format('%I.%I', aliases[1], k.name), ', ' ORDER BY k.place)
                  FROM unnest((scd2.stored_form(targets[1])).key,
                              scd2_engine.shared_key(targets, aliases, wanted, n)) k (name, place)
                  WHERE n > 1 AND k.place IS NOT NULL) shared (list)
$$;

-- A history's key as a select list in the order of the timeline's, where "places" come from shared_key. If the two
-- took different strings for equal, one's versions could not be found by the other's spelling.
CREATE FUNCTION scd2_engine.shared_key_sql(first regclass, target regclass, alias text, places int[]) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key     text[] := (scd2.stored_form(target)).key;
    list    text;
    unequal text;
BEGIN
    SELECT string_agg(format('"key %s"%s AS "key %s"', k.place,
                             ' COLLATE ' || nullif(one.attcollation, other.attcollation)::regcollation, k.n),
                      ', ' ORDER BY k.n),
           min(other.attname) FILTER (WHERE one.attcollation <> 0 AND (
               types[1] <> types[2] AND NOT types <@ '{text,varchar}'::regtype[]
               OR one.attcollation <> other.attcollation
                  AND EXISTS (SELECT FROM pg_collation c
                              WHERE c.oid IN (one.attcollation, other.attcollation) AND NOT c.collisdeterministic)))
    INTO list, unequal
    FROM unnest((scd2.stored_form(first)).key, places) WITH ORDINALITY k (name, place, n)
    JOIN pg_attribute one ON one.attrelid = first AND one.attname = k.name
    JOIN pg_attribute other ON other.attrelid = target AND other.attname = key[k.place],
    LATERAL (SELECT ARRAY[scd2_engine.base_type(one.atttypid), scd2_engine.base_type(other.atttypid)]) t (types);

    IF unequal IS NOT NULL THEN
        RAISE EXCEPTION 'key column "%" of "%" does not compare as that of the first history does', unequal, alias
            USING ERRCODE = 'datatype_mismatch', DETAIL = 'A full join needs one answer to which keys are equal.',
                  HINT = 'Give both columns the same type and collation, or leave out full_join.';
    END IF;
    RETURN list;
END $$;

-- The query of timeline_history for the first history, with what it lacks. The new rows have their key under its own
-- names too, so that further histories can be joined by it.
CREATE FUNCTION scd2_engine.full_history_sql(
    targets regclass[], aliases text[], wanted text[], is_local boolean, query text, carried text[]
) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key      text[] := (scd2.stored_form(targets[1])).key;
    key_list text := (SELECT string_agg(format('"key %s"', n), ', ') FROM generate_subscripts(key, 1) n);
    spans    text[];
BEGIN
    spans := ARRAY(
        SELECT format($q$
            SELECT %s, %L::boolean AS is_first, pg_catalog.%s("piece from", greatest("piece from", "piece to")) AS span
            FROM (%s) "the versions"$q$,
            scd2_engine.shared_key_sql(targets[1], targets[n], aliases[n], places), n = 1,
            CASE WHEN is_local THEN 'tsrange' ELSE 'tstzrange' END,
            (scd2_engine.timeline_history(targets[n], aliases[n], n, '', is_local)).query)
        FROM generate_subscripts(targets, 1) n, scd2_engine.shared_key(targets, aliases, wanted, n) places
        WHERE places IS NOT NULL ORDER BY n);
    IF cardinality(spans) = 1 THEN
        RAISE EXCEPTION 'full_join is given, but no history is joined by the key of "%"', aliases[1]
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('Join one by just these columns, with no cast or other expression: %s.',
                                scd2_engine.name_list(key));
    END IF;

    -- No span is NULL. Without that test the planner would expect a hundred for each key.
    RETURN format($q$%1$s
    UNION ALL
    SELECT %2$s, NULL, pg_catalog.lower(span), pg_catalog.upper(span)%3$s
    FROM (
        SELECT * FROM (
            SELECT %2$s,
                   pg_catalog.unnest(pg_catalog.range_agg(span) OPERATOR(pg_catalog.-)
                                     coalesce(pg_catalog.range_agg(span) FILTER (WHERE is_first), '{}')) AS span
            FROM (%4$s
            ) "the spans"
            GROUP BY %2$s
        ) "the spans"
        WHERE pg_catalog.num_nulls(span) OPERATOR(pg_catalog.=) 0
    ) "the time it lacks"$q$,
        query, key_list,
        (SELECT string_agg(coalesce(', "key ' || k.n || '"', ', NULL'), '' ORDER BY a.attnum)
         FROM pg_attribute a LEFT JOIN unnest(key) WITH ORDINALITY k (name, n) ON k.name = a.attname
         WHERE a.attrelid = targets[1] AND format('"column 1.%s"', a.attnum) = ANY (carried)),
        array_to_string(spans, E'\n            UNION ALL'));
END $$;
