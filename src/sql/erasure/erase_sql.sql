-- SQL that removes rows from a target, a journal or evidence, or clears some of their columns. "statement" returns,
-- for each row that it changes, whether the values are gone, and "due" counts the rows that it should change. Both
-- are NULL if the table has none of the columns.
CREATE FUNCTION scd2_engine.erase_sql(
    relation regclass, matches text, columns text[], alias text DEFAULT NULL, OUT statement text, OUT due text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name       text := concat_ws(' ', scd2_engine.qualified_name(relation), quote_ident(alias));
    written_at text := (SELECT d.column_names ->> 'written_at' FROM scd2.definitions d WHERE d.target = relation);
    clearing   text;
    has_value  text;
BEGIN
    SELECT string_agg(format('%I = NULL', c), ', '),
           'pg_catalog.num_nonnulls(' || string_agg(quote_ident(c), ', ') || ')::boolean'
    INTO clearing, has_value
    FROM unnest(scd2_engine.columns_of(relation)) c WHERE c = ANY (columns);

    IF columns IS NULL THEN
        statement := format('DELETE FROM %s WHERE %s RETURNING true', name, matches);
    ELSIF clearing IS NOT NULL THEN
        IF written_at IS NOT NULL THEN
            clearing := format('%s, %I = (SELECT pg_catalog.clock_timestamp())', clearing, written_at);
        END IF;
        statement := format('UPDATE %s SET %s WHERE %s AND %s RETURNING NOT %4$s', name, clearing, matches, has_value);
    ELSE
        RETURN;
    END IF;
    due := format('SELECT pg_catalog.count(*) FROM %s WHERE %s AND %s', name, matches, coalesce(has_value, 'true'));
END $$;
