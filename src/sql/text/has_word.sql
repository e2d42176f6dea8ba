-- Whether SQL has a name among its words, outside its strings.
CREATE FUNCTION scd2_engine.has_word(sql text, name text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT regexp_replace(sql, '("[^"]*")|''[^'']*''', E'\\1', 'g') ~* scd2_engine.word_pattern(name)
$$;
