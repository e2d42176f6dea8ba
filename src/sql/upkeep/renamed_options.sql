-- The options that a rename changes, with their new text. It is NULL for an expression that has the
-- old name among its words. "names" are the columns that the options may mean.
CREATE FUNCTION scd2_engine.renamed_options(options jsonb, names text[], old_name text, new_name text) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    option  record;
    renamed jsonb := '{}'::jsonb;
BEGIN
    FOR option IN SELECT o.name, o.syntax, options ->> o.name AS value FROM scd2_engine.options() o
                  WHERE o.syntax IS NOT NULL AND options ? o.name
    LOOP
        IF option.syntax = 'list' THEN
            renamed := renamed || coalesce((
                SELECT jsonb_build_object(option.name, string_agg(
                           CASE WHEN is_old THEN quote_ident(new_name) || direction ELSE item END, ', ' ORDER BY n))
                FROM unnest(scd2_engine.list_items(option.value)) WITH ORDINALITY i (item, n),
                     concat(CASE option.name WHEN 'order_by'
                            THEN substring(item FROM E'(?i)\\s+(?:asc|desc)$') END) direction,
                     scd2_engine.read_name(left(item, length(item) - length(direction)), names) meant,
                     LATERAL (SELECT item <> '*' AND meant = old_name) o (is_old)
                HAVING bool_or(is_old)), '{}');
        ELSIF scd2_engine.read_name(option.value, names) = old_name THEN
            renamed := renamed || jsonb_build_object(option.name, quote_ident(new_name));
        ELSIF option.value ~* scd2_engine.word_pattern(old_name) THEN
            renamed := renamed || jsonb_build_object(option.name, NULL);
        END IF;
    END LOOP;
    RETURN renamed;
END $$;
