CREATE FUNCTION scd2_engine.word_pattern(name text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(E'(?<![\\w$])%s(?![\\w$])', regexp_replace(replace(name, '"', '""'), '([ -/:-@[-^`{-~])', E'\\\\\\1', 'g'))
$$;

COMMENT ON FUNCTION scd2_engine.word_pattern IS 'internal: a regular expression that finds a name in SQL, with or without quotes';
