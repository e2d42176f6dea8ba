-- The relations in a query's FROM clauses, the functions that it calls, and the row types that it
-- casts to. This reads the words, because only making a view would have the parser tell, and it
-- must work for a query that no longer parses.
CREATE FUNCTION scd2_engine.query_inputs(query text, path text) RETURNS TABLE (class oid, object oid)
LANGUAGE plpgsql STABLE STRICT ROWS 2 SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    word     CONSTANT text := '(?:"(?:[^"]|"")+"|[[:alpha:]_][\w$]*)';
    ignored  CONSTANT text := $r$--[^\n]*|/\*(?:[^*]|\*(?!/))*\*/|'[^']*'|[eE]'(?:[^'\\]|\\.|'')*'|\$\$(?:[^$]|\$(?!\$))*\$\$$r$;
    tokens   text[] := ARRAY(SELECT m[1] FROM regexp_matches(query, format('%s|(%2$s(?:\s*\.\s*%2$s)*|::|[(),[\]])', ignored, word), 'g') m
                             WHERE m[1] IS NOT NULL);
    token    text;
    previous text := '';
    clause   text := '';     -- within the innermost parentheses
    outer_clauses text[] := '{}'::text[];
    cte      text;           -- whose body the next parenthesis opens
    open_ctes text[] := '{}'::text[];
    ctes     text[] := '{}'::text[];
    relations text[] := '{}'::text[];
    functions text[] := '{}'::text[];
BEGIN
    FOR i IN 1 .. cardinality(tokens) LOOP
        token := lower(tokens[i] COLLATE "C");
        IF token IN ('(', '[') THEN
            outer_clauses := clause || outer_clauses;
            open_ctes := CASE WHEN previous IN ('as', 'materialized') AND clause = 'with' THEN cte END || open_ctes;
            -- A join may stand in parentheses.
            clause := CASE WHEN clause = 'from' AND previous IN ('from', 'join', ',', '(') THEN 'from' ELSE '' END;
        ELSIF token IN (')', ']') THEN
            -- Within its own body, a CTE's name still means the table.
            ctes := ctes || open_ctes[1];
            clause := outer_clauses[1];
            outer_clauses := outer_clauses[2:];
            open_ctes := open_ctes[2:];
        ELSIF token IN ('select', 'with') AND (token = 'select' OR previous IN ('', '(')) THEN
            clause := token;
        ELSIF token = 'table' OR token = 'from' AND clause = 'select' AND previous <> 'distinct' THEN
            clause := 'from';
        ELSIF token IN ('where', 'group', 'having', 'window', 'order', 'values') AND clause = 'from' THEN
            clause := '';
        ELSIF token IN (',', '::') THEN
            NULL;
        ELSIF clause = 'with' THEN
            cte := CASE WHEN previous IN ('with', 'recursive', ',') THEN scd2_engine.read_name(tokens[i]) ELSE cte END;
        ELSIF tokens[i + 1] = '(' THEN
            functions := functions || tokens[i];
        ELSIF previous = '::' OR clause = 'from' AND previous IN ('from', 'join', ',', '(', 'only', 'table')
                                 AND array_position(ctes, scd2_engine.read_name(tokens[i])) IS NULL THEN
            relations := relations || tokens[i];
        END IF;
        previous := token;
    END LOOP;

    RETURN QUERY
    SELECT found.class, found.object
    FROM (SELECT 'pg_class'::regclass, unnest(relations) UNION SELECT 'pg_proc'::regclass, unnest(functions)) named (class, name),
         parse_ident(named.name) parts,
         LATERAL (SELECT o.class, o.object
                  FROM unnest(CASE cardinality(parts) WHEN 1 THEN scd2_engine.list_items(path)
                                   ELSE ARRAY[quote_ident(parts[cardinality(parts) - 1])] END) WITH ORDINALITY s (name, n),
                       (SELECT c.tableoid, c.oid, c.relname, c.relnamespace FROM pg_class c
                        UNION ALL
                        SELECT p.tableoid, p.oid, p.proname, p.pronamespace FROM pg_proc p) o (class, object, name, schema)
                  WHERE (o.class, o.name, o.schema) = (named.class, parts[cardinality(parts)]::name, to_regnamespace(s.name))
                  ORDER BY s.n FETCH FIRST 1 ROW WITH TIES) found;
END $body$;

COMMENT ON FUNCTION scd2_engine.query_inputs IS 'internal: what a source_query reads';
