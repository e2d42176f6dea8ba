-- How a history is joined to the pieces of a timeline: the JOIN clauses, and the aliases under which they give its
-- "versions". The values of its key are "the values"."key 1" and so on, with these types.
CREATE FUNCTION scd2_engine.timeline_match(
    target regclass, alias text, versions text, types regtype[], is_local boolean, OUT joins text, OUT sides text[]
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    common regtype[] := scd2_engine.common_key_types(target, alias, types);
BEGIN
    IF scd2_engine.may_probe(target) THEN
        joins := scd2_engine.timeline_probes_sql(target, versions, types, is_local);
        sides := ARRAY['"the probes"'];
    ELSE
        joins := scd2_engine.plain_joins_sql(target, versions, common);
        sides := ARRAY['"plain key"', '"null key"'];
    END IF;
END $$;

-- Checks that values of these types fit a history's key, and returns the type that each has in common with its column.
CREATE FUNCTION scd2_engine.common_key_types(target regclass, alias text, types regtype[]) RETURNS regtype[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key    text[] := (scd2.stored_form(target)).key;
    part   record;
    common regtype;
BEGIN
    IF cardinality(types) <> cardinality(key) THEN
        RAISE EXCEPTION 'join_on for "%" does not give one value for each column of its key', alias
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('Give them in this order: %s.', array_to_string(key, ', '));
    END IF;

    FOR part IN
        SELECT k.n::int, k.name, a.atttypid::regtype AS type
        FROM unnest(key) WITH ORDINALITY k (name, n) JOIN pg_attribute a ON a.attrelid = target AND a.attname = k.name
        ORDER BY k.n
    LOOP
        BEGIN
            EXECUTE format('SELECT pg_typeof(coalesce(NULL::%s, NULL::%s))',
                           scd2_engine.base_type(part.type), types[part.n]) INTO common;
        EXCEPTION WHEN datatype_mismatch OR cannot_coerce THEN
            RAISE EXCEPTION 'key column "%" of "%" is of type %, but is joined to a value of type %',
                            part.name, alias, part.type, types[part.n]
                USING ERRCODE = 'datatype_mismatch', HINT = 'Cast the value in join_on.';
        END;
        types[part.n] := common;
    END LOOP;
    RETURN types;
END $$;

-- The condition that a joined version shares some time with the piece.
CREATE FUNCTION scd2_engine.overlaps_piece_sql(side text) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($q$%1$s."piece from" OPERATOR(pg_catalog.<) "the pieces"."piece to"
           AND %1$s."piece to" OPERATOR(pg_catalog.>) "the pieces"."piece from"$q$, side)
$$;

-- The joins for a history that cannot be probed, which compare a piece with all versions of its key. IS NOT DISTINCT
-- FROM can use neither an index nor a hash table. So the history is joined twice: as "plain key" by =, and as "null
-- key" for just its keys that hold a NULL. No row matches both. "types" come from common_key_types.
CREATE FUNCTION scd2_engine.plain_joins_sql(target regclass, versions text, types regtype[]) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key      text[] := (scd2.stored_form(target)).key;
    part     record;
    common   regtype;
    wanted   text;
    stored   text;
    plain    text;
    nulls    text;
    has_null text[];
BEGIN
    FOR part IN
        SELECT k.n::int, k.name, a.atttypid::regtype AS type, t.oid::regtype AS base, t.typcategory, a.attcollation
        FROM unnest(key) WITH ORDINALITY k (name, n)
        JOIN pg_attribute a ON a.attrelid = target AND a.attname = k.name
        JOIN pg_type t ON t.oid = scd2_engine.base_type(a.atttypid)
        ORDER BY k.n
    LOOP
        common := types[part.n];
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

    RETURN format($q$
        LEFT JOIN (%1$s) "plain key"
            ON %2$s
           AND %3$s
        LEFT JOIN (%1$s) "null key"
            ON (%4$s) AND %5$s
           AND %6$s$q$,
        versions, plain, scd2_engine.overlaps_piece_sql('"plain key"'),
        array_to_string(has_null, ' OR '), nulls, scd2_engine.overlaps_piece_sql('"null key"'));
END $$;
