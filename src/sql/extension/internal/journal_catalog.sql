-- What sql/journal/ needs of the catalog. The portable edition has the same in catalog/journals.sql.

CREATE FUNCTION scd2_engine.next_run_id(target regclass) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_next_run_id';

CREATE FUNCTION scd2_engine.log_run(run scd2.runs) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scd2_log_run';

CREATE FUNCTION scd2_engine.note_journal(target regclass, journal regclass) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_note_journal';

CREATE FUNCTION scd2_engine.note_undone(target regclass, run_id bigint, state jsonb) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scd2_note_undone';

COMMENT ON FUNCTION scd2_engine.next_run_id IS 'internal: a number that no run has had';
COMMENT ON FUNCTION scd2_engine.log_run IS 'internal: adds a run that is no merge to scd2.runs';
COMMENT ON FUNCTION scd2_engine.note_journal IS 'internal: stores which table is a target''s journal';
COMMENT ON FUNCTION scd2_engine.note_undone IS 'internal: marks a run as undone, and stores the state from before it';
