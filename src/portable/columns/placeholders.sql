-- How a value of a partial column says "as before".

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

-- The condition that a value is one of the forms of unchanged_value, or NULL if its type can hold none.
CREATE FUNCTION scd2_engine.placeholder_sql(value text, type regtype, word text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    strings        text[] := scd2_engine.placeholder_strings(word);
    is_distinctive boolean := cardinality(strings) > 1;
    bytes          bytea := convert_to(word, 'UTF8');
    -- Java's bytes are signed.
    numbers        int[] := ARRAY(SELECT (get_byte(bytes, i) # 128) - 128 FROM generate_series(0, length(bytes) - 1) i);
    described      pg_type;
    element        regtype;
BEGIN
    SELECT * INTO described FROM pg_type t WHERE t.oid = type;
    IF described.typcategory = 'A' THEN
        element := (scd2_engine.base_of(described.typelem, -1)).base;
        RETURN CASE
            WHEN is_distinctive AND element IN ('int2', 'int4', 'int8', 'numeric', 'float4', 'float8') THEN
                format('%1$s[:]::%2$s[] = %3$L::%2$s[]', value, element, numbers)
            WHEN is_distinctive AND element = 'date'::regtype THEN
                format('%s[:]::date[] = %L', value, ARRAY(SELECT date '1970-01-01' + n FROM unnest(numbers) n))
            WHEN is_distinctive AND element = 'uuid'::regtype THEN
                format('%s[:]::uuid[] = %L', value, strings[4:4])
            ELSE format('cardinality(%s) = 1 AND ', value)
                 || scd2_engine.placeholder_sql(format('%1$s[array_lower(%1$s, 1)]', value), element, word) END;
    END IF;

    RETURN CASE
        -- For a varchar, Airbyte prints Debezium's marker object: its class, and a hash that varies.
        WHEN described.typcategory = 'S' AND word = '__debezium_unavailable_value' THEN
            format($sql$(%1$s::text COLLATE "C" = ANY (%2$L) OR starts_with(%1$s::text COLLATE "C", 'java.')
                         AND %1$s::text COLLATE "C" ~ '^java[.]lang[.]Object@[0-9a-f]{1,8}$')$sql$, value, strings)
        WHEN described.typcategory = 'S' THEN format('%s::text COLLATE "C" = ANY (%L)', value, strings)
        WHEN type = 'bytea'::regtype THEN format('%s = %L::bytea', value, bytes)
        WHEN described.typname = 'hstore' AND is_distinctive THEN
            format('%s::text = %L', value, format('%1$s=>%1$s', to_json(word)))
        WHEN type = 'jsonb'::regtype THEN
            format($sql$CASE WHEN jsonb_typeof(%1$s) = 'string' OR %1$s = jsonb_build_array(%1$s ->> 0) THEN %2$s
                             ELSE %3$L AND %1$s IN (%4$L, %5$L) END$sql$,
                   value || '::jsonb', scd2_engine.placeholder_sql(format('(%s::jsonb ->> 0)', value), 'text', word),
                   is_distinctive, to_jsonb(numbers), jsonb_build_object(word, word))
        -- The type json accepts a zero and half a surrogate pair, on which parsing would fail.
        WHEN type = 'json'::regtype THEN
            format('CASE WHEN octet_length(%1$s::text) <= %2$s AND %1$s::text !~ %3$L THEN %4$s END',
                   value, length(bytes) * 16 + 252, '[\\]u(0000|d|D)',
                   scd2_engine.placeholder_sql(value, 'jsonb', word))
    END;
END $$;

-- The condition that a value of a partial column says "as before", or NULL if its type cannot hold the placeholder.
CREATE FUNCTION scd2_engine.unchanged_sql(value text, type regtype, placeholder text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF placeholder IS NULL THEN
        RETURN format('(num_nulls(%s) = 1)', value);
    END IF;
    RETURN '((' || scd2_engine.placeholder_sql(value, type, placeholder) || ') IS TRUE)';
END $$;
