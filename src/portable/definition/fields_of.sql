-- The columns of a relation.
CREATE FUNCTION scd2_engine.fields_of(relation regclass) RETURNS scd2_engine.field[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(array_agg(ROW(attname::text, atttypid, atttypmod, b.base, b.base_typmod, attcollation,
                                          attgenerated <> '', attidentity = 'a', attnotnull AND relkind = 'r' AND NOT relhassubclass)::scd2_engine.field ORDER BY attnum), '{}')
            FROM pg_attribute JOIN pg_class c ON c.oid = attrelid, scd2_engine.base_of(atttypid, atttypmod) b WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped);
END $$;
