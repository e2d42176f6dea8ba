-- The columns whose change moves a row of a hypertable. TimescaleDB cannot update a row into another chunk, so a
-- version that changes one of these columns is deleted, and inserted again with all its values. There are none if a
-- foreign key's action would tell that from an update.
CREATE FUNCTION scd2_engine.chunk_columns(target regclass) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_extension e WHERE e.extname = 'timescaledb') AND NOT EXISTS (
           SELECT FROM pg_constraint k
           WHERE k.confrelid = target AND (k.confupdtype IN ('c', 'n', 'd') OR k.confdeltype IN ('n', 'd'))) THEN
        RETURN QUERY EXECUTE format(
            'SELECT d.column_name::text FROM %s d WHERE format(''%%I.%%I'', hypertable_schema, hypertable_name) = $1',
            to_regclass('timescaledb_information.dimensions')) USING scd2_engine.qualified_name(target);
    END IF;
END $$;
