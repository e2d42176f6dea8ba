-- Names as SQL writes them, with commas between.
CREATE FUNCTION scd2_engine.name_list(names text[]) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT coalesce(string_agg(quote_ident(n), ', '), '') FROM unnest(names) n
$$;
