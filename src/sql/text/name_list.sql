-- Names as SQL writes them, with commas between.
CREATE FUNCTION scd2_engine.name_list(names text[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(string_agg(quote_ident(n), ', '), '') FROM unnest(names) n);
END $$;
