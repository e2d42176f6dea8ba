-- The column of a table that a query's column shows unchanged, or NULLs. "query" comes from read_tree. "is_mixed" says
-- that on the way a window or a grouping set brings together rows that differ in that column.
--
-- The tree's own resorigtbl would not do: it stops at a cast, a view and a function.
CREATE FUNCTION scd2_engine.trace_column(query jsonb, name text, OUT relation regclass, OUT origin text,
                                         OUT is_mixed boolean)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    levels jsonb[] := ARRAY[query];  -- the query at hand, and then those around it
    value  jsonb := (SELECT t -> 'expr' FROM jsonb_array_elements(query -> 'targetList') t
                     WHERE t ->> 'resname' = name AND t ->> 'resjunk' = 'false' LIMIT 1);
    item   jsonb;  -- the FROM item that the value is a column of
    number int;
    field  int;    -- of a column that holds a whole row
BEGIN
    is_mixed := false;
    LOOP
        value := scd2_engine.without_casts(value);
        is_mixed := is_mixed OR query IS NOT NULL AND scd2_engine.mixes_rows(query, value);
        IF value ->> 'node' = 'FIELDSELECT' AND field IS NULL THEN
            field := (value ->> 'fieldnum')::int;
            value := value -> 'arg';
        END IF;
        -- A UNION's columns point to its first branch alone.
        IF (value ->> 'node' = 'VAR' AND (value ->> 'varattno')::int > 0) IS NOT TRUE OR query ? 'setOperations' THEN
            RETURN;
        END IF;
        levels := levels[(value ->> 'varlevelsup')::int + 1:];
        item := levels[1] -> 'rtable' -> ((value ->> 'varno')::int - 1);
        number := (value ->> 'varattno')::int;

        -- A join's columns are expressions of the same query, as are a grouping's from PostgreSQL 18 on.
        query := NULL;
        value := coalesce(item -> 'joinaliasvars', item -> 'groupexprs') -> (number - 1);
        CONTINUE WHEN value IS NOT NULL;

        IF item ? 'subquery' THEN
            query := item -> 'subquery';
        ELSIF item ->> 'self_reference' = 'false' THEN
            levels := levels[(item ->> 'ctelevelsup')::int + 1:];
            query := (SELECT c -> 'ctequery' FROM jsonb_array_elements(levels[1] -> 'cteList') c
                      WHERE c -> 'ctename' = item -> 'ctename');
        ELSE
            query := scd2_engine.view_tree((item ->> 'relid')::oid);
        END IF;
        EXIT WHEN query IS NULL;
        levels := array_prepend(query, levels);
        value := query -> 'targetList' -> (number - 1) -> 'expr';
    END LOOP;

    IF jsonb_array_length(item -> 'functions') = 1 THEN
        relation := scd2_engine.versions_given_by(item -> 'functions' -> 0 -> 'funcexpr', field IS NOT NULL);
    ELSIF field IS NULL THEN
        relation := (item ->> 'relid')::oid;
    END IF;
    origin := (SELECT a.attname FROM pg_attribute a WHERE (a.attrelid, a.attnum) = (relation, coalesce(field, number)));
END $$;
