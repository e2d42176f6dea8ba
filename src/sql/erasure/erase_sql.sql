-- For a target, or a table of evidence. "statement" returns, for each row that it changes, whether
-- the values are gone, and "due" counts the rows that it should change. Both are NULL if the table
-- has none of the columns.
CREATE FUNCTION scd2_engine.erase_sql(relation regclass, matches text, columns text[], OUT statement text, OUT due text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name       text := scd2_engine.qualified_name(relation);
    written_at text := (SELECT d.column_names ->> 'written_at' FROM scd2.definitions d WHERE d.target = relation);
    clearing   text;
    has_value  text;
BEGIN
    SELECT string_agg(format('%I = NULL', c), ', '), 'pg_catalog.num_nonnulls(' || string_agg(quote_ident(c), ', ') || ')::boolean'
    INTO clearing, has_value FROM unnest(scd2_engine.columns_of(relation)) c WHERE c = ANY (columns);

    IF columns IS NULL THEN
        statement := format('DELETE FROM %s WHERE %s RETURNING true', name, matches);
    ELSIF clearing IS NOT NULL THEN
        statement := format('UPDATE %s SET %s%s WHERE %s AND %s RETURNING NOT %5$s', name, clearing,
                            ', ' || quote_ident(written_at) || ' = (SELECT pg_catalog.clock_timestamp())', matches, has_value);
    END IF;
    due := CASE WHEN statement IS NOT NULL
                THEN format('SELECT pg_catalog.count(*) FROM %s WHERE %s AND %s', name, matches, coalesce(has_value, 'true')) END;
END $$;

COMMENT ON FUNCTION scd2_engine.erase_sql IS 'internal: SQL that removes rows from a table, or clears some of their columns';
