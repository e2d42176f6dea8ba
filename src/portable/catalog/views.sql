-- What the extension has as tables. Unlike row security, a view's condition also binds a role with BYPASSRLS.

-- The catalog's owner sees all, which routines that are SECURITY DEFINER rely on.
CREATE OR REPLACE VIEW scd2.targets WITH (security_barrier) AS
SELECT e.target, e.options, e.state, scd2_engine.find_journal(e.id, e.portable ->> 'journal', e.target) AS journal,
       e.turn, e.covered, e.high_water, e.portable
FROM scd2_engine.entries e
WHERE e.target IS NOT NULL
  AND (has_table_privilege('scd2_engine.entries'::regclass, 'TRUNCATE') OR scd2_engine.may_see(e.target));

CREATE OR REPLACE VIEW scd2.runs WITH (security_barrier) AS
SELECT r.run_id, e.target, r.range, r.status, r.rows_read, r.inserted, r.updated, r.deleted, r.started_at, r.duration,
       r.kind, r.run_by, r.note
FROM scd2_engine.entries e JOIN scd2_engine.run_log r ON r.id = e.id
WHERE e.target IS NOT NULL
  AND (has_table_privilege('scd2_engine.entries'::regclass, 'TRUNCATE') OR scd2_engine.may_see(e.target));

-- Calls write through this view, and so can neither change nor lock the entry of another role's table.
CREATE OR REPLACE VIEW scd2_engine.own_entries WITH (security_barrier) AS
SELECT e.* FROM scd2_engine.entries e
WHERE (SELECT pg_get_userbyid(c.relowner) FROM pg_class c WHERE c.oid = e.target) = current_user;

COMMENT ON VIEW scd2.targets IS 'internal: the definitions and their state; read scd2.definitions and scd2.status';
COMMENT ON VIEW scd2.runs IS 'the latest committed runs of each target';
COMMENT ON VIEW scd2_engine.own_entries IS 'internal: the entries of the current role''s tables';
