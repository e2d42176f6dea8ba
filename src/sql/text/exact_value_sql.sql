-- SQL that gives a column's value, or refuses it if another type cannot hold it exactly. For a column of the FROM
-- item "source" that is about to be converted. "part" is the listed source that has it, if the conversion is to the
-- type that the list has in common, and NULL if it is to the target's.
CREATE FUNCTION scd2_engine.exact_value_sql(name text, given regtype, given_typmod int, kept regtype, kept_typmod int,
                                            part text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value      text := format('source.%I', name);
    loses      text := scd2_engine.conversion_loses_sql(value, given, kept, kept_typmod);
    given_name text := format_type(given, nullif(given_typmod, -1));
    kept_name  text := format_type(kept, nullif(kept_typmod, -1));
    detail     text := format('The column is of type %s in the source, and %s in the target.', given_name, kept_name);
    hint       text := format('Give the target''s column a type that holds it, such as %s, with ALTER TABLE. '
                              'To round or cut values on purpose, cast them in a view or a source_query.', given_name);
BEGIN
    IF loses IS NULL THEN
        RETURN value;
    ELSIF part IS NOT NULL THEN
        detail := format('The column is of type %s in source %s, and the sources have the type %s in common.',
                         given_name, part, kept_name);
        hint := 'List views that cast the column to one type that holds the values of all.';
    END IF;
    RETURN format('(CASE WHEN %s THEN scd2_engine.refuse_inexact(%s, %L, %L, %L, %L) ELSE %2$s END)',
                  loses, value, name, kept_name, detail, hint);
END $$;
