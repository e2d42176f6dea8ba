-- The conditions on the key by which a history joins a timeline. IS NOT DISTINCT FROM can use neither an index nor a
-- hash table. So a history is joined twice: as "plain key" by =, and as "null key" for just its keys that hold a
-- NULL. No row matches both. The values of the other side are "the values"."key 1" and so on, with these types.
CREATE FUNCTION scd2_engine.timeline_match(target regclass, alias text, types regtype[], OUT plain text, OUT nulls text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key      text[] := (scd2.stored_form(target)).key;
    part     record;
    common   regtype;
    wanted   text;
    stored   text;
    has_null text[];
BEGIN
    IF cardinality(types) <> cardinality(key) THEN
        RAISE EXCEPTION 'join_on for "%" does not give one value for each column of its key', alias
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('Give them in this order: %s.', array_to_string(key, ', '));
    END IF;

    FOR part IN
        SELECT k.n::int, k.name, a.atttypid::regtype AS type, t.oid::regtype AS base, t.typcategory, a.attcollation
        FROM unnest(key) WITH ORDINALITY k (name, n)
        JOIN pg_attribute a ON a.attrelid = target AND a.attname = k.name
        JOIN pg_type t ON t.oid = scd2_engine.base_type(a.atttypid)
        ORDER BY k.n
    LOOP
        BEGIN
            EXECUTE format('SELECT pg_typeof(coalesce(NULL::%s, NULL::%s))', part.base, types[part.n]) INTO common;
        EXCEPTION WHEN datatype_mismatch OR cannot_coerce THEN
            RAISE EXCEPTION 'key column "%" of "%" is of type %, but is joined to a value of type %',
                            part.name, alias, part.type, types[part.n]
                USING ERRCODE = 'datatype_mismatch', HINT = 'Cast the value in join_on.';
        END;

        -- The key's own type and collation say which strings are equal.
        wanted := format('"the values"."key %s"', part.n);
        IF part.typcategory = 'S' THEN
            common := part.base;
            wanted := format('%s::%s', wanted, format_type(common, -1));
        END IF;
        IF part.attcollation <> 0 THEN
            wanted := format('(%s COLLATE %s)', wanted, part.attcollation::regcollation);
        END IF;

        stored := format('"null key"."key %s"', part.n);
        plain := concat_ws(' AND ', plain,
                           scd2_engine.equals_sql(format('"plain key"."key %s"', part.n), wanted, part.type));
        has_null := has_null || (stored || ' IS NULL');
        IF cardinality(key) = 1 THEN
            nulls := format('(%s IS NULL) OPERATOR(pg_catalog.=) (%s IS NULL)', stored, wanted);
        ELSE
            -- An index can serve the first condition, and a hash table the second.
            nulls := concat_ws(' AND ', nulls,
                format('(%s OR %s IS NULL AND %s IS NULL)',
                       scd2_engine.equals_sql(stored, wanted, part.type), stored, wanted),
                format('ARRAY[%1$s::%3$s] OPERATOR(pg_catalog.=) ARRAY[%2$s::%3$s]',
                       stored, wanted, format_type(common, -1)));
        END IF;
    END LOOP;
    nulls := format('(%s) AND %s', array_to_string(has_null, ' OR '), nulls);
END $$;
