-- "(id, sku)=(1, null)", for messages.
CREATE FUNCTION scd2_engine.key_text(names text, VARIADIC parts text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT format('(%s)=(%s)', names, string_agg(CASE WHEN length(p) > 200 THEN left(p, 200) || '...' ELSE coalesce(p, 'null') END, ', '))
            FROM unnest(parts) p);
END $$;
