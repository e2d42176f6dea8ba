-- What PostgreSQL's catalog says of a table, and whether it has certain rows.

-- The columns of a relation.
CREATE FUNCTION scd2_engine.fields_of(relation regclass) RETURNS scd2_engine.field[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(attname::text, atttypid, atttypmod, b.base, b.base_typmod, attcollation, attgenerated <> '',
                   attidentity = 'a', attnotnull AND relkind = 'r' AND NOT relhassubclass)::scd2_engine.field
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid, scd2_engine.base_of(atttypid, atttypmod) b
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
        ORDER BY attnum);
END $$;

-- The column of a name, or NULL.
CREATE FUNCTION scd2_engine.field_named(fields scd2_engine.field[], wanted text) RETURNS scd2_engine.field
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    field scd2_engine.field;
BEGIN
    FOREACH field IN ARRAY fields LOOP
        IF field.name = wanted THEN
            RETURN field;
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

-- A table with its partitions and children.
CREATE FUNCTION scd2_engine.family_of(target regclass) RETURNS SETOF oid LANGUAGE sql STABLE ROWS 1 AS $$
    WITH RECURSIVE family (member) AS (
        SELECT target::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
    TABLE family
$$;

-- Whether a table is partitioned.
CREATE FUNCTION scd2_engine.is_partitioned(target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT relkind = 'p' FROM pg_class WHERE oid = target);
END $$;

-- Whether a foreign key references a table, or a partition or child of it.
CREATE FUNCTION scd2_engine.is_referenced(target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_constraint
                   WHERE contype = 'f' AND confrelid = ANY (ARRAY(SELECT scd2_engine.family_of(target))));
END $$;

-- Whether a FROM item has a row that meets a condition. It is planned as if for all rows: expecting an early match,
-- the planner would scan a log from its start for one at its end.
CREATE FUNCTION scd2_engine.exists_row(item text, condition text DEFAULT 'true', OUT answer boolean)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE format('WITH scd2_found AS MATERIALIZED (SELECT FROM %s WHERE %s) SELECT EXISTS (TABLE scd2_found)',
                   item, condition) INTO answer;
END $$;

-- Whether the target has no row. It looks for an open version first, so as to leave old partitions unread.
CREATE FUNCTION scd2_engine.is_empty(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF scd2_engine.is_partitioned(job.target) THEN
        IF scd2_engine.exists_row(job.target || ' source', (job.form).is_open) THEN
            RETURN false;
        END IF;
    END IF;
    RETURN NOT scd2_engine.exists_row(job.target::text);
END $$;
