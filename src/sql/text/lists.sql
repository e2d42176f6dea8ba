-- Splits 'a, "b,c"' or '{a,"b,c"}' at its commas. The items keep their quotes.
CREATE FUNCTION scd2_engine.parse_list(option text, list text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    bare    text := regexp_replace(list, E'^\\s*\\{(.*)\\}\\s*$', E'\\1');
    is_open boolean := length(regexp_replace(bare, '[^"]', '', 'g')) % 2 = 1;
    items   text[] := ARRAY(SELECT btrim(m[1], E' \t\n\r\f')
                            FROM regexp_matches(bare || ',', '((?:[^",]|"[^"]*")*),', 'g') m);
BEGIN
    IF is_open OR '' = ANY (items) THEN
        PERFORM scd2_engine.fail('syntax_error', format('%s is not a list of names: "%s"', option, list),
            'Write it as in SQL: ''id, "Unit Price"''.',
            CASE WHEN is_open THEN 'A double quote is not closed.' ELSE 'A name is missing.' END);
    END IF;
    RETURN items;
END $$;

-- Splits a list of names at its commas. Unlike parse_list it refuses nothing, and passes over an empty item.
CREATE FUNCTION scd2_engine.list_items(list text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT btrim(item[1], E' \t\r\n')
                 FROM regexp_matches(regexp_replace(list, E'^\\s*\\{(.*)\\}\\s*$', E'\\1'),
                                     '(?:"[^"]*"|[^,"]|"[^"]*$)+', 'g') item);
END $$;
