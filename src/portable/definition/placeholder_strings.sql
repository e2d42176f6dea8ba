-- The strings that stand for unchanged_value: itself and, unless it is short, those that Debezium derives from it.
-- They are its bytes as JSON has them, an hstore as JSON, and last the UUID of version 3 that Java makes of it.
CREATE FUNCTION scd2_engine.placeholder_strings(word text) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    bytes  bytea := convert_to(word, 'UTF8');
    digest bytea;
BEGIN
    -- The bytes of a shorter word could well be a real array of numbers.
    IF length(bytes) < 4 THEN
        RETURN ARRAY[word];
    END IF;
    digest := decode(md5(bytes), 'hex');
    digest := set_byte(digest, 6, get_byte(digest, 6) & 15 | 48);
    digest := set_byte(digest, 8, get_byte(digest, 8) & 63 | 128);
    RETURN ARRAY[word, replace(encode(bytes, 'base64'), chr(10), ''), format('{%1$s:%1$s}', to_json(word)),
                 encode(digest, 'hex')::uuid::text];
END $$;
