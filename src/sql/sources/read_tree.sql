-- Turns the text of a view's rule into JSON, and gives its query. A node is an object, with its type under "node" and
-- its fields as in PostgreSQL's parsenodes.h and primnodes.h. Numbers and names are strings, and an empty field is
-- left out.
CREATE FUNCTION scd2_engine.read_tree(rule text) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    word CONSTANT text := '(?:\\.|[^ (){}\\])+';
    -- A field is matched with its value, which may begin with a colon too. A constant's bytes are in brackets.
    token CONSTANT text := format('[{]\w+|:\w+ (?:%1$s(?: \[[-0-9 ]*\])?)?|[()}]|%1$s', word);
BEGIN
    RETURN (
        SELECT jsonb_strip_nulls(string_agg(
                   CASE WHEN text IN (')', '}') OR previous = '(' OR previous ~ '^:\w+ $' THEN '' ELSE ',' END ||
                   CASE WHEN text = '(' THEN '['
                        WHEN text = ')' THEN ']'
                        WHEN text = '}' THEN '}'
                        WHEN text LIKE '{%' THEN format('{"node":"%s"', substr(text, 2))
                        WHEN text NOT LIKE ':%' THEN to_json(text)::text
                        ELSE format('"%s":%s', substr(split_part(text, ' ', 1), 2),
                                    CASE value WHEN '' THEN '' WHEN '<>' THEN 'null'
                                               ELSE to_json(regexp_replace(value, '\\(.)', '\1', 'g'))::text END)
                   END, '' ORDER BY n)::jsonb -> 0)
        FROM (SELECT n, hit[1] AS text, lag(hit[1], 1, '(') OVER (ORDER BY n) AS previous,
                     substr(hit[1], strpos(hit[1], ' ') + 1) AS value
              FROM regexp_matches(rule COLLATE "C", token, 'g') WITH ORDINALITY m (hit, n)) tokens);
END $$;

-- The query of a view or a materialized view, or NULL.
CREATE FUNCTION scd2_engine.view_tree(relation oid) RETURNS jsonb
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.read_tree(w.ev_action::text) FROM pg_rewrite w WHERE w.ev_class = relation AND w.ev_type = '1'
$$;
