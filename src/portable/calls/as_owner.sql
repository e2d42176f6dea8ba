CREATE FUNCTION scd2_engine.as_owner(target regclass, statement text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    result text;
    error  scd2_engine.error;
BEGIN
    PERFORM scd2_engine.open_target(target, true);
    -- Only a statement that returns rows can be opened as a cursor.
    IF statement IS NOT NULL AND scd2_engine.try(statement) IS NULL THEN
        EXECUTE statement INTO result;
    ELSIF statement IS NOT NULL THEN
        EXECUTE statement;
    END IF;
    RETURN result;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.hint = PG_EXCEPTION_HINT,
        error.schema_name = SCHEMA_NAME, error.table_name = TABLE_NAME, error.column_name = COLUMN_NAME,
        error.type_name = PG_DATATYPE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.raise_again(SQLSTATE, SQLERRM, error);
    RAISE;
END $$;

COMMENT ON FUNCTION scd2_engine.as_owner IS 'internal: takes a target''s turn, and runs a statement as a run would';
