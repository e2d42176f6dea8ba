-- The statement for a target, or for a table of evidence. It returns a row for each that it changes.
CREATE FUNCTION scd2.erase_sql(relation regclass, matches text, columns text[]) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    present    text[] := ARRAY(SELECT DISTINCT c FROM unnest(columns) c WHERE c = ANY (scd2.columns_of(relation)));
    written_at text := (SELECT d.column_names ->> 'written_at' FROM scd2.definitions d WHERE d.target = relation);
BEGIN
    IF columns IS NULL THEN
        RETURN format('DELETE FROM %s source WHERE %s RETURNING 1', scd2.qualified_name(relation), matches);
    END IF;
    RETURN (SELECT format('UPDATE %s source SET %s%s WHERE %s AND pg_catalog.num_nonnulls(%s)::boolean RETURNING 1',
                          scd2.qualified_name(relation), string_agg(format('%I = NULL', c), ', '),
                          ', ' || quote_ident(written_at) || ' = (SELECT pg_catalog.clock_timestamp())',
                          matches, string_agg(quote_ident(c), ', '))
            FROM unnest(present) c HAVING count(*) > 0);
END $$;

COMMENT ON FUNCTION scd2.erase_sql IS 'internal: SQL that removes rows from a table, or clears some of their columns';
