-- The condition that a value of a partial column says "as before".
CREATE FUNCTION scd2_engine.unchanged_sql(value text, type regtype, placeholder text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN placeholder IS NULL THEN format('(num_nulls(%s) = 1)', value)
                ELSE format('((%s) IS TRUE)', CASE
                    WHEN t.typcategory = 'A' THEN format('cardinality(%1$s) = 1 AND %2$s', value,
                                                         scd2_engine.unchanged_sql(format('%1$s[array_lower(%1$s, 1)]', value), t.typelem, placeholder))
                    WHEN type = 'bytea'::regtype THEN format('%s = convert_to(%L, ''UTF8'')', value, placeholder)
                    WHEN type = 'json'::regtype THEN format('CASE json_typeof(%1$s) WHEN ''string'' THEN %1$s::jsonb = to_jsonb(%2$L::text) END', value, placeholder)
                    WHEN type = 'jsonb'::regtype THEN format('%s = to_jsonb(%L::text)', value, placeholder)
                    ELSE format('%s::text COLLATE "C" = %L', value, placeholder) END) END
    FROM pg_type t WHERE t.oid = type
$$;
