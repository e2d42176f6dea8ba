-- An option may name a column without the quotes that SQL would need.
CREATE FUNCTION scd2_engine.expression_sql(option text, names text[]) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN name = ANY (names) THEN quote_ident(name) ELSE format(E'(%s\n)', option) END
    FROM scd2_engine.read_name(option, names) name
$$;

COMMENT ON FUNCTION scd2_engine.expression_sql IS 'internal: an option that is a column or an expression, as SQL';
