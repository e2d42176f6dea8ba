-- A source_query.

-- A query without the semicolon and the comments that may end it. A semicolon ends it if what stands before is a query.
CREATE FUNCTION scd2_engine.bare_query(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    pieces text[] := string_to_array(query, ';');
BEGIN
    FOR i IN 1 .. cardinality(pieces) - 1 LOOP
        CONTINUE WHEN array_to_string(pieces[i + 1:], ';') !~ '^(\s|;|--[^\n]*|/\*.*\*/)*$';
        CONTINUE WHEN scd2_engine.try(array_to_string(pieces[:i], ';')) IS NOT NULL;
        query := array_to_string(pieces[:i], ';');
        EXIT;
    END LOOP;
    RETURN btrim(query, E' \t\n\r\f');
END $$;

-- Vets a query, and gives it as a FROM item.
CREATE FUNCTION scd2_engine.query_item(query text, argument text DEFAULT 'source_query') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    hint      text := 'Give a single SELECT that neither writes nor locks rows.';
    error     jsonb := scd2_engine.try(query);
    bare      text := scd2_engine.bare_query(query);
    item      text := format(E'(%s\n) source', bare);
    explained jsonb;
BEGIN
    IF error IS NULL OR error ->> 'message' LIKE '%SELECT INTO%' THEN
        error := scd2_engine.try('SELECT * FROM ' || item);
        IF error IS NULL THEN
            EXECUTE 'EXPLAIN (FORMAT json) SELECT * FROM ' || item INTO explained;
        ELSIF error ->> 'code' = '42601' AND bare !~* '\minto\M' THEN
            -- It is a statement, but none that can be a subquery.
            error := '{"code": "42P11"}';
        END IF;
    END IF;
    IF error ->> 'code' = '42P11' OR explained @? '$.** ? (@."Node Type" == "LockRows")' THEN
        PERFORM scd2_engine.fail('syntax_error', argument || ' is not one read-only SELECT', hint,
            'Its text is: ' || bare);
    END IF;
    PERFORM scd2_engine.refuse_fragment(error, argument, bare, hint);
    RETURN item;
END $$;

-- The columns of such an item. Only a relation shows lengths and precisions, but a call that reads may be on a standby,
-- and there each typmod is NULL.
CREATE FUNCTION scd2_engine.query_fields(item text, writes boolean, OUT fields scd2_engine.field[])
LANGUAGE plpgsql AS $$
DECLARE
    names text[];
BEGIN
    EXECUTE format($sql$
        SELECT ARRAY(SELECT json_object_keys(to_json(r.*)))
        FROM (SELECT source.* FROM (SELECT) one LEFT JOIN %s ON false) r$sql$, item)
    INTO names;
    PERFORM scd2_engine.fail('duplicate_column', format('source_query has two columns named "%s"', n),
        'Rename one with AS.')
    FROM unnest(names) n GROUP BY n HAVING count(*) > 1;

    IF NOT writes THEN
        EXECUTE format($sql$
            SELECT ARRAY(SELECT ROW(name, type, NULL, base, base_typmod, coalesce(to_regcollation(c)::oid, 0),
                                    false, false, false)::scd2_engine.field
                         FROM (VALUES %s) v (name, type, c), scd2_engine.base_of(type, -1))
            FROM (SELECT) one LEFT JOIN %s ON false$sql$,
            (SELECT string_agg(format('(%1$L, pg_typeof(source.%1$I), pg_collation_for(source.%1$I::text))', n), ', ')
             FROM unnest(names) n), item)
        INTO fields;
        RETURN;
    END IF;

    BEGIN
        EXECUTE 'CREATE TEMP VIEW scd2_shape AS SELECT * FROM ' || item;
    EXCEPTION WHEN invalid_table_definition THEN
        PERFORM scd2_engine.fail(SQLSTATE, SQLERRM,
            'Cast the column in the source to a type that a table can hold, or leave it out.');
    END;
    fields := scd2_engine.fields_of(to_regclass('pg_temp.scd2_shape'));
    EXECUTE 'DROP VIEW pg_temp.scd2_shape';
END $$;
