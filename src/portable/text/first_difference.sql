-- The name of the first field in which two anonymous rows differ, for messages.
CREATE FUNCTION scd2_engine.first_difference(a jsonb, b jsonb, names text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT name FROM unnest(names) WITH ORDINALITY n (name, i)
            WHERE (a -> ('f' || i))::text <> (b -> ('f' || i))::text ORDER BY a -> ('f' || i) = b -> ('f' || i), i LIMIT 1);
END $$;
