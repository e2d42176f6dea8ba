-- SQL that renames a column in an undo journal. An image from a run after the source's rename has both names, and its
-- value under either. A packed row then has the new name twice, which its reader expects.
CREATE FUNCTION scd2_engine.journal_rename_sql(journal regclass, old_name text, new_name text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    renamed CONSTANT text := $q$
        %1$s = CASE WHEN %1$s OPERATOR(pg_catalog.?) %2$L
                    THEN pg_catalog.jsonb_set(%1$s OPERATOR(pg_catalog.-) %2$L, ARRAY[%3$L],
                                              coalesce(pg_catalog.to_jsonb(%1$s OPERATOR(pg_catalog.->>) %3$L),
                                                       %1$s OPERATOR(pg_catalog.->) %2$L))
                    ELSE %1$s END$q$;
    changes text[] := ARRAY[format(renamed, 'before', old_name, new_name),
                            format(renamed, 'after', old_name, new_name)];
BEGIN
    IF 'columns' = ANY (scd2_engine.columns_of(journal)) THEN
        changes := changes || format('columns = pg_catalog.array_replace(columns, %L, %L)', old_name, new_name);
    END IF;
    RETURN format($q$UPDATE %s SET %s WHERE change OPERATOR(pg_catalog.<>) ALL ('{state,settings}')$q$,
                  scd2_engine.qualified_name(journal), array_to_string(changes, ', '));
END $$;
