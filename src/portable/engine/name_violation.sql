-- Restates the violation of a foreign key so that it names the version, if the staged changes tell which one it is.
CREATE FUNCTION scd2_engine.name_violation(job scd2_engine.job, name text, relation regclass, detail text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    query text;
    hint  text;
BEGIN
    FOR query, hint IN
        WITH pairs AS (
            SELECT k.*, f.attname AS from_name, t.attname AS to_name, s.alias
            FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) p (from_number, to_number)
            JOIN pg_attribute f ON (f.attrelid, f.attnum) = (k.conrelid, from_number) JOIN pg_attribute t ON (t.attrelid, t.attnum) = (k.confrelid, to_number)
            LEFT JOIN unnest(job.slots) s ON s.name = f.attname AND 'written' = ANY (s.groups)
            WHERE k.conname = name_violation.name AND k.conrelid = relation AND k.contype = 'f'
              AND has_table_privilege(k.conrelid, 'SELECT') AND has_table_privilege(k.confrelid, 'SELECT'))
        SELECT format('kind IN (''insert'', ''renew'', ''replace'') AND num_nulls(%s) = 0 AND NOT EXISTS (SELECT FROM %s o WHERE %s)',
                      string_agg('c.' || alias, ', '), confrelid::regclass, string_agg(format('o.%I = c.%s', to_name, alias), ' AND ')),
               'Add the row that it refers to, or correct the source, and try again.'
        FROM pairs WHERE conrelid IN (SELECT scd2_engine.family_of(job.target)) GROUP BY confrelid HAVING bool_and(alias IS NOT NULL)
        UNION ALL
        -- A row that is updated is in the way only if a column that is referred to changes.
        SELECT format('EXISTS (SELECT FROM %s t JOIN %s o ON %s WHERE t.ctid = c.place AND t.tableoid = c.place_table AND (kind IN (''delete'', ''renew'') OR %s))',
                      job.target, relation, string_agg(format('o.%I = t.%I', from_name, to_name), ' AND '),
                      coalesce(string_agg('t.' || quote_ident(to_name) || ' IS DISTINCT FROM ' || CASE WHEN 'roles' = ANY (s.groups) THEN s.source ELSE 'c.' || s.alias END, ' OR '), 'false')),
               format('Point the rows of "%s" that refer to it to another version, or delete them, and try again.', (SELECT relname FROM pg_class WHERE oid = relation))
        FROM pairs LEFT JOIN unnest(job.slots) s ON s.name = to_name AND s.groups && '{written,roles}'
        WHERE confrelid IN (SELECT scd2_engine.family_of(job.target)) HAVING count(*) > 0
    LOOP
        EXECUTE scd2_engine.render(job, $sql$
            SELECT scd2_engine.fail('foreign_key_violation', format('cannot %s the version of key %s that begins at %s, because of foreign key "%s" on table "%s"',
                CASE WHEN kind IN ('insert', 'delete') THEN kind ELSE 'update' END, {key_text}, coalesce(old_starts, starts)::{time_type}, $1, $2), $3, $4)
            FROM pg_temp.scd2_changes c WHERE$sql$) || ' ' || query USING name, (SELECT relname FROM pg_class WHERE oid = relation), hint, detail;
    END LOOP;
END $$;
