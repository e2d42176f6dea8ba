CREATE TABLE scd2.targets (
    target     regclass PRIMARY KEY,
    options    jsonb NOT NULL DEFAULT '{}',
    state      jsonb NOT NULL DEFAULT '{}',
    journal    regclass,
    turn       bigint NOT NULL DEFAULT 0,
    -- These repeat parts of the state, for scd2.status. Coverage with many holes is kept only here.
    covered    tstzmultirange NOT NULL DEFAULT '{}',
    high_water timestamptz
);

-- Every run writes it, and with thousands of holes compressing it would be most of the run's work.
ALTER TABLE scd2.targets ALTER COLUMN covered SET STORAGE EXTERNAL;

CREATE TABLE scd2.runs (
    run_id     bigserial,
    target     regclass NOT NULL,
    range      tstzrange,
    status     text NOT NULL,
    rows_read  bigint NOT NULL,
    inserted   bigint NOT NULL,
    updated    bigint NOT NULL,
    deleted    bigint NOT NULL,
    started_at timestamptz NOT NULL,
    duration   interval NOT NULL,
    PRIMARY KEY (target, run_id)
);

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

COMMENT ON TABLE scd2.targets IS 'internal: the definitions and their state; read scd2.definitions and scd2.status';
COMMENT ON TABLE scd2.runs IS 'the latest committed runs of each target';
COMMENT ON SEQUENCE scd2.runs_run_id_seq IS 'internal: numbers the runs';
