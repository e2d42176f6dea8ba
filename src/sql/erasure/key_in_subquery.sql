-- A column of the key that a subquery uses by a bare name. In "id IN (SELECT id FROM requests)", the second id is the
-- target's if requests has none. The parser tells of that in one case only: a query that groups by an expression may
-- use it anywhere but in a subquery. So the condition becomes the HAVING of a query in which the bare name stands for
-- an expression, as the column of a FULL JOIN's USING does. The qualified name stands for the row of an outer query,
-- which is allowed anywhere.
CREATE FUNCTION scd2_engine.key_in_subquery(target regclass, condition text, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key     text[] := (scd2.stored_form(target)).key;
    columns text := (SELECT string_agg(quote_ident(k), ', ') FROM unnest(key) k);
    no_rows text := format('pg_catalog.unnest(NULL::%s[])', scd2_engine.qualified_name(target));
    part    record;
BEGIN
    FOR part IN SELECT a.attname, t.typnamespace::regnamespace AS type_schema
                FROM pg_attribute a JOIN pg_type t ON t.oid = scd2_engine.base_type(a.atttypid)
                WHERE a.attrelid = target AND a.attname = ANY (key) ORDER BY a.attnum
    LOOP
        BEGIN
            PERFORM scd2_engine.try_fragment('key_filter', condition, '', format(
                $q$SELECT (SELECT 1 FROM (SELECT %1$s FROM %2$s) "one side"
                           FULL JOIN (SELECT %3$I FROM %2$s) "other side" USING (%3$I)
                           WHERE false GROUP BY %1$s HAVING %4$s)
                   FROM (SELECT %1$s FROM %2$s) %5$I WHERE false$q$,
                columns, no_rows, part.attname, condition, scd2_engine.table_name(target)),
                -- USING needs the type's = on the path.
                format('%s, %s', path, part.type_schema));
        EXCEPTION WHEN grouping_error THEN
            RETURN part.attname;
        END;
    END LOOP;
    RETURN NULL;
END $$;
