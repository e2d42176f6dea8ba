-- A table with its partitions and children.
CREATE FUNCTION scd2_engine.family_of(target regclass) RETURNS SETOF oid LANGUAGE sql STABLE ROWS 1 AS $$
    WITH RECURSIVE family (member) AS (SELECT target::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
    TABLE family
$$;
