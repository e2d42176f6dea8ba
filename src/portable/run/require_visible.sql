-- After TRUNCATE or a rewrite, an older snapshot sees no rows, and a prune would take that for the truth.
-- This looks at all that the transaction has locked.
CREATE FUNCTION scd2_engine.require_visible() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('serialization_failure',
                       format('"%s" was truncated, rewritten or replaced after the snapshot was taken', (parse_ident(l.relation::regclass::text))[cardinality(parse_ident(l.relation::regclass::text))]),
                       'Run the transaction again.', 'It might look empty.')
            FROM pg_locks l
            WHERE l.pid = pg_backend_pid() AND l.relation >= 16384
              AND (pg_identify_object('pg_class'::regclass, l.relation, 0)).type IN ('table', 'materialized view') AND pg_relation_filenode(l.relation) IS NOT NULL
              AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = l.relation AND c.relfilenode = pg_relation_filenode(l.relation))
              -- A statement's own snapshot does not show a table that the statement creates, as CREATE TABLE AS does.
              AND NOT (current_setting('transaction_isolation') LIKE 'read %' AND l.relation IN (
                  SELECT own.relation FROM pg_locks own
                  WHERE own.pid = pg_backend_pid() AND own.mode = 'AccessExclusiveLock' AND own.relation IS NOT NULL))
            LIMIT 1);
END $$;
