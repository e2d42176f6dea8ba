-- A FROM item named "source" that has these columns and nothing else.
CREATE FUNCTION scd2_engine.null_row(fields scd2_engine.field[], names text[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('(SELECT %s LIMIT 0) source', string_agg(format('NULL::%s AS %I', scd2_engine.type_sql(base, base_typmod, collation_id), name), ', '))
            FROM unnest(fields) WHERE name = ANY (names));
END $$;
