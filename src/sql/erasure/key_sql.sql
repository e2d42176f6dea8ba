-- A select list that gives a key the types and collations that its target has. "template" gives a column's value,
-- from its name as an identifier (%1$I) or a literal (%1$L).
CREATE FUNCTION scd2_engine.key_sql(target regclass, template text, overrides jsonb DEFAULT '{}') RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT string_agg(format('(%s)::%s%s AS %I', coalesce(overrides ->> k, format(template, k)),
                                     format_type(scd2_engine.base_type(a.atttypid), a.atttypmod),
                                     ' COLLATE ' || nullif(a.attcollation, 0)::regcollation, k), ', ')
            FROM unnest((scd2.stored_form(target)).key) k JOIN pg_attribute a ON a.attrelid = target AND a.attname = k);
END $$;
