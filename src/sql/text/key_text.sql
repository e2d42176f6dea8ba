-- "(id, sku)=(1, null)", for messages.
CREATE FUNCTION scd2_engine.key_text(names text, VARIADIC parts text[]) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT format('(%s)=(%s)', names, string_agg(CASE WHEN length(part) > 200 THEN left(part, 200) || '...'
                                                              ELSE coalesce(part, 'null') END, ', '))
            FROM unnest(parts) part);
END $$;

-- SQL for that text, over a row that has the key's columns. Unlike a cast, concat() prints a value as psql does.
CREATE FUNCTION scd2_engine.key_text_sql(key text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('scd2_engine.key_text(%L, %s)', scd2_engine.name_list(key), string_agg(part, ', '))
    FROM unnest(key) name,
         format('CASE WHEN num_nulls(%1$I) = 0 THEN concat(%1$I) COLLATE "default" END', name) part
$$;
