-- What pg_dump writes of the catalog; see install/dumping.sql.

-- A table that is gone or temporary is in no dump, nor is one that the role which dumps cannot read.
-- pg_dump reads no views, and turns row security off, which would refuse a plain role.
CREATE FUNCTION scd2_engine.targets_to_dump() RETURNS SETOF scd2.dumped_targets
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET row_security = on AS $$
    SELECT t.target::text, t.options, t.state, (SELECT t.journal::text FROM pg_class j WHERE j.oid = t.journal),
           t.turn, t.covered, t.high_water
    FROM scd2.targets t JOIN pg_class c ON c.oid = t.target
    WHERE c.relpersistence <> 't' AND has_table_privilege(c.oid, 'SELECT')
$$;

CREATE FUNCTION scd2_engine.runs_to_dump() RETURNS SETOF scd2.dumped_runs
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET row_security = on AS $$
    SELECT r.run_id, r.target::text, r.range, r.status, r.rows_read, r.inserted, r.updated, r.deleted, r.started_at,
           r.duration, r.kind, r.run_by, r.note
    FROM scd2.runs r
    WHERE r.target::text IN (SELECT t.target FROM scd2_engine.targets_to_dump() t)
$$;

GRANT EXECUTE ON FUNCTION scd2_engine.targets_to_dump, scd2_engine.runs_to_dump TO PUBLIC;

COMMENT ON FUNCTION scd2_engine.targets_to_dump IS 'internal: what pg_dump writes for scd2.dumped_targets';
COMMENT ON FUNCTION scd2_engine.runs_to_dump IS 'internal: what pg_dump writes for scd2.dumped_runs';
