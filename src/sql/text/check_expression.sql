-- Checks that a user's SQL is one expression over a relation without rows. "item" is a FROM item with its alias.
-- "test" completes a WHERE clause that begins with the expression.
CREATE FUNCTION scd2_engine.check_expression(argument text, fragment text, advice text, item text, test text, path text)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shape text;
BEGIN
    -- What parses in both cannot reach out of its parentheses. The newline ends a comment.
    FOREACH shape IN ARRAY ARRAY[E'CASE WHEN true THEN %s\n END IS NULL', E'(%s\n) ' || test] LOOP
        PERFORM scd2_engine.try_fragment(argument, fragment, advice,
                                         format('SELECT 1 FROM %s WHERE %s', item, format(shape, fragment)), path);
    END LOOP;
    RETURN format(E'(%s\n)', fragment);
END $$;
