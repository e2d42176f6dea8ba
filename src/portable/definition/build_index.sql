-- Gives the target its index, if it has none.
CREATE FUNCTION scd2_engine.build_index(job scd2_engine.job) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    names     text[] := job.key || (job.roles ->> 'valid_from');
    is_unique boolean;
BEGIN
    IF scd2_engine.find_index(job) IS NULL THEN
        -- dbt, which must be able to continue a snapshot, repeats valid_from for a revived key. And a
        -- unique index must hold every column by which any level is partitioned.
        is_unique := NOT (job.options ->> 'layout' = 'dbt' AND (job.vars -> 'current')::boolean) AND NOT EXISTS (
            SELECT FROM pg_partitioned_table p CROSS JOIN unnest(p.partattrs, p.partcollation) u (k, c) LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (p.partrelid, k)
            WHERE p.partrelid IN (SELECT scd2_engine.family_of(job.target)) AND (a.attname = ANY (names) AND a.attcollation = c) IS NOT TRUE);
        EXECUTE format(CASE WHEN is_unique THEN 'CREATE UNIQUE INDEX ON %s (%s) NULLS NOT DISTINCT' ELSE 'CREATE INDEX ON %s (%s)' END,
                       job.target, scd2_engine.name_list(names));
    END IF;
-- TimescaleDB has the same rule for a hypertable, and knows by which columns it partitions.
EXCEPTION WHEN SQLSTATE 'TS103' THEN
    EXECUTE format('CREATE INDEX ON %s (%s)', job.target, scd2_engine.name_list(names));
END $$;
