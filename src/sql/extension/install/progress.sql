-- A run shows itself in its application_name. A target whose creation is not committed yet is NULL.
CREATE OR REPLACE VIEW scd2.progress WITH (security_barrier) AS
SELECT a.pid, c.oid::regclass AS target, parts[2] AS phase, parts[3]::bigint AS rows
FROM pg_catalog.pg_stat_activity a
CROSS JOIN pg_catalog.regexp_match(a.application_name, '^scd2 ([0-9]{1,10}): ([a-z ]+), ([0-9]{1,18}) rows$') AS parts
LEFT JOIN pg_catalog.pg_class c ON c.oid::bigint OPERATOR(pg_catalog.=) parts[1]::bigint
WHERE a.datname OPERATOR(pg_catalog.=) pg_catalog.current_database() AND parts IS NOT NULL
  AND (c.oid IS NULL OR scd2_engine.may_see(c.oid));

COMMENT ON VIEW scd2.progress IS 'the runs at work in this database, with their phase and its row count';
