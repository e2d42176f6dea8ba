-- The table that NULL::target stands for.
CREATE FUNCTION scd2_engine.target_of(row_type regtype) RETURNS regclass
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target regclass := (SELECT t.typrelid FROM pg_type t WHERE t.oid = row_type AND t.typrelid <> 0);
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'the first argument is of type %, not a table''s row type', row_type
            USING ERRCODE = 'wrong_object_type',
                  HINT = 'Write NULL::my_table, with its schema if a built-in type has the same name.';
    END IF;
    RETURN target;
END $$;
