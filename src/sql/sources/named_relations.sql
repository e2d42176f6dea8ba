-- The relations of a definition's source that exist. It reads the catalogs, since a cast fails in a schema that the
-- caller may not use.
CREATE FUNCTION scd2_engine.named_relations(source text) RETURNS SETOF oid
LANGUAGE plpgsql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT c.oid FROM unnest(scd2_engine.list_items(source)) item, parse_ident(item) parts
    JOIN pg_class c ON c.relname = parts[2]::name
    WHERE c.relnamespace = CASE parts[1] WHEN 'pg_temp' THEN pg_my_temp_schema()
                                         ELSE to_regnamespace(quote_ident(parts[1])) END;
END $$;
