-- The items keep their quotes. Both 'a, "b,c"' and '{a,"b,c"}' are lists.
CREATE FUNCTION scd2_engine.list_items(list text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT btrim(item[1], E' \t\r\n')
                 FROM regexp_matches(regexp_replace(list, E'^\\s*\\{(.*)\\}\\s*$', E'\\1'),
                                     '(?:"[^"]*"|[^,"]|"[^"]*$)+', 'g') item);
END $$;

COMMENT ON FUNCTION scd2_engine.list_items IS 'internal: splits a list of names at its commas';
