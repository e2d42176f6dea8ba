-- Checks that a key_filter is one condition over the key, and returns it as SQL. The result is SQL over a row named
-- "alias".
CREATE FUNCTION scd2_engine.key_condition(target regclass, key_filter text, path text, alias text DEFAULT 'source')
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key text;
BEGIN
    IF key_filter IS NULL THEN
        RETURN 'true';
    END IF;
    key := scd2_engine.name_list((scd2_engine.form_of(target)).key);
    RETURN scd2_engine.check_expression(
        'key_filter', key_filter, format('Give one condition over the key. It can use: %s.', key),
        format('(SELECT %s FROM pg_catalog.unnest(NULL::%s[])) %I', key, scd2_engine.qualified_name(target), alias),
        '', path);
END $$;
