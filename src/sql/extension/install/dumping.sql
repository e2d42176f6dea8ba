-- A row could not be restored without its table: one that is gone or temporary, or that the role
-- which dumps cannot read, and so must leave out.
DO $$
DECLARE
    restorable text := 'WHERE EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = target'
                       ' AND c.relpersistence <> ''t'''
                       ' AND pg_catalog.has_table_privilege(c.oid, ''SELECT''))';
BEGIN
    PERFORM pg_catalog.pg_extension_config_dump('scd2.targets', restorable);
    PERFORM pg_catalog.pg_extension_config_dump('scd2.runs', restorable);
END $$;
SELECT pg_catalog.pg_extension_config_dump('scd2.runs_run_id_seq', '');
