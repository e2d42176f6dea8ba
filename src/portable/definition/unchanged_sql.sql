-- The condition that a value of a partial column says "as before", or NULL if its type cannot hold the placeholder.
CREATE FUNCTION scd2_engine.unchanged_sql(value text, type regtype, placeholder text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT CASE WHEN placeholder IS NULL THEN format('(num_nulls(%s) = 1)', value)
                        ELSE '((' || CASE
                            WHEN t.typcategory = 'A' THEN format('cardinality(%s) = 1 AND ', value) || scd2_engine.unchanged_sql(
                                format('%1$s[array_lower(%1$s, 1)]', value), (scd2_engine.base_of(t.typelem, -1)).base, placeholder)
                            WHEN type = 'bytea'::regtype THEN format('%s = convert_to(%L, ''UTF8'')', value, placeholder)
                            WHEN type = 'json'::regtype THEN format('CASE json_typeof(%1$s) WHEN ''string'' THEN %1$s::jsonb = to_jsonb(%2$L::text) END', value, placeholder)
                            WHEN type = 'jsonb'::regtype THEN format('%s = to_jsonb(%L::text)', value, placeholder)
                            WHEN t.typcategory = 'S' THEN format('%s::text COLLATE "C" = %L', value, placeholder) END || ') IS TRUE)' END
            FROM pg_type t WHERE t.oid = type);
END $$;
