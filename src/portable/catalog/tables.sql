-- The rows behind the views scd2.targets and scd2.runs. No column that pg_dump writes is a regclass; see tags.sql.
CREATE TABLE IF NOT EXISTS scd2_engine.entries (
    -- The trigger in guards.sql fills in these four.
    id         bigint PRIMARY KEY,
    last_oid   oid NOT NULL,
    label      text NOT NULL,
    is_tagged  boolean NOT NULL,
    target     regclass UNIQUE GENERATED ALWAYS AS (scd2_engine.find_table(id, last_oid, label, is_tagged)) STORED,
    options    jsonb NOT NULL DEFAULT '{}',
    state      jsonb NOT NULL DEFAULT '{}',
    turn       bigint NOT NULL DEFAULT 0,
    -- These repeat parts of the state, for scd2.status.
    covered    tstzmultirange NOT NULL DEFAULT '{}',
    high_water timestamptz,
    -- What stored_form needs to know of the source, whose table the row was written for, and its journal.
    portable   jsonb NOT NULL DEFAULT '{}'
);

-- Every run writes it, and with thousands of holes compressing it would be most of the run's work.
ALTER TABLE scd2_engine.entries ALTER COLUMN covered SET STORAGE EXTERNAL;

CREATE SEQUENCE IF NOT EXISTS scd2.runs_run_id_seq;

-- "id" is the entry's. A foreign key would make the record of a failure wait for the target's turn.
CREATE TABLE IF NOT EXISTS scd2_engine.run_log (
    id         bigint,
    run_id     bigint,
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
    PRIMARY KEY (id, run_id)
);

COMMENT ON TABLE scd2_engine.entries IS 'internal: the rows of scd2.targets';
COMMENT ON TABLE scd2_engine.run_log IS 'internal: the rows of scd2.runs';
COMMENT ON SEQUENCE scd2.runs_run_id_seq IS 'internal: numbers the runs';
