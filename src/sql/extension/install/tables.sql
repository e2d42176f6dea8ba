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
    kind       text NOT NULL DEFAULT 'merge',
    run_by     text,
    note       text,
    PRIMARY KEY (target, run_id)
);

COMMENT ON TABLE scd2.targets IS 'internal: the definitions and their state; read scd2.definitions and scd2.status';
COMMENT ON TABLE scd2.runs IS 'the latest committed runs of each target';
COMMENT ON SEQUENCE scd2.runs_run_id_seq IS 'internal: numbers the runs';
