-- A definition's listed relations, or its query, as they can stand in FROM before an alias.
CREATE FUNCTION scd2_engine.source_items(options jsonb) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    -- A query may end in a semicolon, and comments after it.
    SELECT coalesce(scd2_engine.list_items(options ->> 'source'), ARRAY[format(E'(%s\n)',
        regexp_replace(options ->> 'source_query', E';(\\s|;|--[^\n]*|/[*][^*]*[*]/)*$', ''))])
$$;
