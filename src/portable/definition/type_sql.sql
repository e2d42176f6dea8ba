-- A type with its collation, for a cast or a column.
CREATE FUNCTION scd2_engine.type_sql(type regtype, typmod int, collation_id oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format_type(type, typmod) || coalesce((SELECT ' COLLATE ' || collation_id::regcollation FROM pg_type
                                                  WHERE oid = type AND typcollation NOT IN (0, collation_id) AND collation_id <> 0), '');
END $$;
