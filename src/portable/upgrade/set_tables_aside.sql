-- Release 0.2.0 has scd2.targets and scd2.runs as tables. They make room here; see take_over_tables.sql.
DO $$
BEGIN
    IF (SELECT relkind FROM pg_class WHERE oid = to_regclass('scd2.targets')) = 'r' THEN
        -- Runs that are at work finish first.
        EXECUTE 'LOCK TABLE scd2.targets, scd2.runs;
                 ALTER SEQUENCE scd2.runs_run_id_seq OWNED BY NONE;
                 ALTER TABLE scd2.targets SET SCHEMA scd2_engine;
                 ALTER TABLE scd2.runs SET SCHEMA scd2_engine';
    END IF;
END $$;
