-- Calls write the catalog with their own rights. Privileges on columns allow that, and no LOCK TABLE.
GRANT INSERT (last_oid), UPDATE (options, state, turn, covered, high_water, portable)
ON scd2_engine.own_entries TO PUBLIC;
GRANT INSERT (id, run_id, range, status, rows_read, inserted, updated, deleted, started_at, duration, kind, run_by,
              note)
ON scd2_engine.run_log TO PUBLIC;
GRANT USAGE ON SEQUENCE scd2.runs_run_id_seq TO PUBLIC;

-- Whoever may call a routine of the schema scd2 needs these, whatever the default privileges are.
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA scd2_engine TO PUBLIC;
