-- Whether a foreign key references a table, or a partition or child of it.
CREATE FUNCTION scd2_engine.is_referenced(target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        WITH RECURSIVE tables (relid) AS (
            SELECT target::oid UNION SELECT inhrelid FROM pg_inherits JOIN tables ON inhparent = relid)
        SELECT FROM pg_constraint WHERE contype = 'f' AND confrelid = ANY (ARRAY(TABLE tables)));
END $$;
