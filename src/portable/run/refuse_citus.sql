-- A row of a distributed table cannot be found again by its ctid.
CREATE FUNCTION scd2_engine.refuse_citus(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        PERFORM scd2_engine.needs_extension('a target on Citus') WHERE scd2_engine.exists_row('pg_catalog.pg_dist_partition', 'logicalrelid::oid = ' || job.target::oid);
    END IF;
END $$;
