-- The tokens of SQL as the server prints it, which has no comments and one kind of string. A qualified name is one
-- token. Joined by spaces, the tokens mean the same again.
CREATE FUNCTION scd2_engine.sql_tokens(sql text) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT m.token[1]
        FROM regexp_matches(sql, format(E'\'(?:[^\']|\'\')*\'|%1$s(?:\\.(?:%1$s|\\*))*|::|[-+*/<>=~!@#%%^&|`?]+|\\S',
                                        E'(?:"(?:[^"]|"")*"|[\\w$]+)'), 'g') WITH ORDINALITY m (token, n)
        ORDER BY m.n)
$$;

-- The place of the parenthesis that closes the one at "opens".
CREATE FUNCTION scd2_engine.closing_token(tokens text[], opens int) RETURNS int
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT opens + t.n::int - 1
    FROM (SELECT n, sum(CASE token WHEN '(' THEN 1 WHEN ')' THEN -1 ELSE 0 END) OVER (ORDER BY n) AS depth
          FROM unnest(tokens[opens:]) WITH ORDINALITY u (token, n)) t
    WHERE t.depth = 0 ORDER BY t.n LIMIT 1
$$;

-- The items of a select list, each with the token after its AS, if it has one.
CREATE FUNCTION scd2_engine.select_items(tokens text[]) RETURNS TABLE (place int, expression text[], label text)
LANGUAGE plpgsql IMMUTABLE STRICT ROWS 10 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    token text;
    depth int := 0;
BEGIN
    place := 1;
    FOREACH token IN ARRAY array_append(tokens, ',') LOOP
        depth := depth + CASE WHEN token IN ('(', '[') THEN 1 WHEN token IN (')', ']') THEN -1 ELSE 0 END;
        IF token <> ',' OR depth > 0 THEN
            expression := expression || token;
        ELSIF expression IS NOT NULL THEN
            label := CASE WHEN expression[cardinality(expression) - 1] = 'AS'
                          THEN expression[cardinality(expression)] END;
            expression := trim_array(expression, CASE WHEN label IS NULL THEN 0 ELSE 2 END);
            RETURN NEXT;
            place := place + 1;
            expression := NULL;
        END IF;
    END LOOP;
END $$;

-- A token without the name that qualifies it.
CREATE FUNCTION scd2_engine.unqualified(token text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT regexp_replace(token, E'^(?:"(?:[^"]|"")*"|[\\w$]+)\\.', '')
$$;
