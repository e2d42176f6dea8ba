-- The name that SQL reads in an item of a list.
CREATE FUNCTION scd2_engine.parse_name(item text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN item LIKE '"%"' THEN replace(substr(item, 2, length(item) - 2), '""', '"')
                ELSE lower(item COLLATE "C") END::name::text COLLATE "default"
$$;

-- The column that a name in a list means. The name as SQL reads it, unless that is none of "names" and just one of
-- them matches without case.
CREATE FUNCTION scd2_engine.read_name(item text, names text[] DEFAULT '{}') RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    as_sql text := scd2_engine.parse_name(btrim(item, E' \t\r\n'));
BEGIN
    IF as_sql = ANY (names) THEN
        RETURN as_sql;
    END IF;
    RETURN coalesce((SELECT min(n) FROM unnest(names) n
                     WHERE lower(lower(n COLLATE "C") COLLATE "default")
                           = lower(lower(as_sql COLLATE "C") COLLATE "default")
                     HAVING count(DISTINCT n) = 1), as_sql);
END $$;

-- The parts of a relation's name.
CREATE FUNCTION scd2_engine.parse_relation(option text, name text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    part text := E'("(?:[^"]|"")+"|[^\\s."][^\\s.]*)';
BEGIN
    IF name !~ format(E'^\\s*%1$s(\\s*\\.\\s*%1$s){0,2}\\s*$', part) THEN
        PERFORM scd2_engine.fail('invalid_name', format('%s is not the name of a relation: "%s"', option, name),
            'Write it as in SQL: ''sales."Price List"''.');
    END IF;
    RETURN ARRAY(SELECT scd2_engine.parse_name(m[1]) FROM regexp_matches(name, part, 'g') m);
END $$;

-- Names as SQL writes them, with commas between.
CREATE FUNCTION scd2_engine.name_list(names text[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(string_agg(quote_ident(n), ', '), '') FROM unnest(names) n);
END $$;

-- A regular expression that finds a name in SQL, with or without quotes.
CREATE FUNCTION scd2_engine.word_pattern(name text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(E'(?<![\\w$])%s(?![\\w$])',
                  regexp_replace(replace(name, '"', '""'), '([ -/:-@[-^`{-~])', E'\\\\\\1', 'g'))
$$;

-- An option that is a column or an expression, as SQL. An option may name a column without the quotes that SQL would
-- need.
CREATE FUNCTION scd2_engine.expression_sql(option text, names text[]) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN name = ANY (names) THEN quote_ident(name) ELSE format(E'(%s\n)', option) END
    FROM scd2_engine.read_name(option, names) name
$$;
