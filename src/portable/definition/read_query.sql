-- Vets a source_query, and gives it as a FROM item with its columns.
CREATE FUNCTION scd2_engine.read_query(query text, writes boolean, OUT item text, OUT fields scd2_engine.field[]) LANGUAGE plpgsql AS $$
DECLARE
    hint  text := 'Give a single SELECT that neither writes nor locks rows.';
    bare  text := btrim(query, E' \t\n\r\f');
    error jsonb := scd2_engine.try(query);
    plan  jsonb;
    names text[];
BEGIN
    -- A semicolon ends the query if what stands before it is one.
    FOR i IN 1 .. length(query) - length(replace(query, ';', '')) LOOP
        CONTINUE WHEN array_to_string((string_to_array(query, ';'))[i + 1:], ';') !~ '^(\s|;|--[^\n]*|/\*.*\*/)*$';
        CONTINUE WHEN scd2_engine.try(array_to_string((string_to_array(query, ';'))[:i], ';')) IS NOT NULL;
        bare := btrim(array_to_string((string_to_array(query, ';'))[:i], ';'), E' \t\n\r\f');
        EXIT;
    END LOOP;
    item := format(E'(%s\n) source', bare);
    IF error IS NULL OR error ->> 'message' LIKE '%SELECT INTO%' THEN
        error := scd2_engine.try('SELECT * FROM ' || item);
        IF error IS NULL THEN
            EXECUTE 'EXPLAIN (FORMAT json) SELECT * FROM ' || item INTO plan;
        ELSIF error ->> 'code' = '42601' AND bare !~* '\minto\M' THEN
            error := '{"code": "42P11"}';
        END IF;
    END IF;
    IF error ->> 'code' = '42P11' OR plan @? '$.** ? (@."Node Type" == "LockRows")' THEN
        PERFORM scd2_engine.fail('syntax_error', 'source_query is not one read-only SELECT', hint, 'Its text is: ' || bare);
    END IF;
    PERFORM scd2_engine.refuse_fragment(error, 'source_query', bare, hint);

    EXECUTE format('SELECT ARRAY(SELECT json_object_keys(to_json(r.*))) FROM (SELECT source.* FROM (SELECT) one LEFT JOIN %s ON false) r', item) INTO names;
    PERFORM scd2_engine.fail('duplicate_column', format('source_query has two columns named "%s"', n), 'Rename one with AS.')
    FROM unnest(names) n GROUP BY n HAVING count(*) > 1;
    -- Only a relation shows lengths and precisions, and a call that reads may be on a standby.
    IF writes THEN
        BEGIN
            EXECUTE 'CREATE TEMP VIEW scd2_shape AS SELECT * FROM ' || item;
        EXCEPTION WHEN invalid_table_definition THEN
            PERFORM scd2_engine.fail(SQLSTATE, SQLERRM, 'Cast the column in the source to a type that a table can hold, or leave it out.');
        END;
        fields := scd2_engine.fields_of(to_regclass('pg_temp.scd2_shape'));
        EXECUTE 'DROP VIEW pg_temp.scd2_shape';
        RETURN;
    END IF;
    EXECUTE format('SELECT ARRAY(SELECT ROW(name, type, NULL, base, base_typmod, coalesce(to_regcollation(c)::oid, 0), false, false, false)::scd2_engine.field
                                 FROM (VALUES %s) v (name, type, c), scd2_engine.base_of(type, -1)) FROM (SELECT) one LEFT JOIN %s ON false',
                   (SELECT string_agg(format('(%1$L, pg_typeof(source.%1$I), pg_collation_for(source.%1$I::text))', n), ', ') FROM unnest(names) n), item)
        INTO fields;
END $$;
