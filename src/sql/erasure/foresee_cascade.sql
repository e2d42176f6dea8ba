-- Refuses a write whose deletions cannot be counted, if rows of another table refer to the versions that will go.
-- "leaving" is as for watch_cascades.
CREATE FUNCTION scd2_engine.foresee_cascade(
    target regclass, key_id oid, key_name name, referencing regclass, referenced regclass, leaving text,
    is_distributed boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner    oid := (SELECT c.relowner FROM pg_class c WHERE c.oid = target);
    holder   text := scd2_engine.qualified_name(referencing);
    versions text := format('%s %I WHERE %s',
                            scd2_engine.qualified_name(referenced), scd2_engine.table_name(target), leaving);
    matches  text;
    may_read boolean;
BEGIN
    IF scd2_engine.as_owner(target, format('SELECT 1 FROM %s LIMIT 1', versions)) IS NULL THEN
        RETURN;
    END IF;
    SELECT string_agg(format('version.%I OPERATOR(%s.%s) holder.%I',
                             theirs.attname, o.oprnamespace::regnamespace, o.oprname, ours.attname), ' AND '),
           bool_and(has_column_privilege(owner, ours.attrelid, ours.attnum, 'SELECT'))
    INTO matches, may_read
    FROM pg_constraint k
    CROSS JOIN unnest(k.conkey, k.confkey, k.conpfeqop) pair (from_number, to_number, equality)
    JOIN pg_attribute ours ON (ours.attrelid, ours.attnum) = (k.conrelid, pair.from_number)
    JOIN pg_attribute theirs ON (theirs.attrelid, theirs.attnum) = (k.confrelid, pair.to_number)
    JOIN pg_operator o ON o.oid = pair.equality
    WHERE k.oid = key_id;

    IF NOT may_read
       OR scd2_engine.as_owner(target, format('SELECT pg_catalog.row_security_active(%s::pg_catalog.oid)::int',
                                              referencing::oid)) = '1' THEN
        RAISE EXCEPTION 'cannot tell whether changing target % would delete rows of table %', target, referencing
            USING ERRCODE = 'insufficient_privilege',
                  DETAIL = format('Foreign key "%s" has ON DELETE CASCADE, and the target''s owner cannot read all '
                                  'of that table.', key_name),
                  HINT = CASE WHEN is_distributed THEN 'Let the owner read it, or give the key another action.'
                              ELSE 'Turn track_counts on, let the owner read it, or give the key another action.' END;
    END IF;

    -- The lock waits for those who are adding a referring row, and keeps others out. Citus cannot lock rows in
    -- several shards.
    PERFORM scd2_engine.as_owner(target, CASE
        WHEN is_distributed THEN format('LOCK TABLE %s IN SHARE MODE', holder)
        ELSE format('SELECT pg_catalog.count(*) FROM (SELECT FROM %s FOR UPDATE) locked', versions) END);
    IF scd2_engine.as_owner(target, format(
           'SELECT 1 FROM (SELECT * FROM %s) version JOIN %s holder ON %s LIMIT 1', versions, holder, matches))
       IS NOT NULL THEN
        PERFORM scd2_engine.refuse_cascade(target, key_name, referencing);
    END IF;
END $$;
