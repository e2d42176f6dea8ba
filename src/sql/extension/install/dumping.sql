-- A dump names a target, and a regclass refuses the name of a table that the dump has left out. So the catalog
-- travels through two tables that are always empty, and have the names as text. pg_dump reads their rows from
-- internal/rows_to_dump.sql, and at a restore a trigger passes on those whose table is there.
CREATE TABLE scd2.dumped_targets (LIKE scd2.targets, CONSTRAINT "restore without --disable-triggers" CHECK (false));
CREATE TABLE scd2.dumped_runs (LIKE scd2.runs, CONSTRAINT "restore without --disable-triggers" CHECK (false));
ALTER TABLE scd2.dumped_targets ALTER target TYPE text, ALTER journal TYPE text;
ALTER TABLE scd2.dumped_runs ALTER target TYPE text;

CREATE FUNCTION scd2_engine.restore_target() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO scd2.targets
    SELECT found_target, NEW.options, NEW.state, to_regclass(NEW.journal), NEW.turn, NEW.covered, NEW.high_water
    FROM to_regclass(NEW.target) found_target WHERE found_target IS NOT NULL;
    RETURN NULL;
END $$;

CREATE FUNCTION scd2_engine.restore_run() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO scd2.runs
    SELECT NEW.run_id, found_target, NEW.range, NEW.status, NEW.rows_read, NEW.inserted, NEW.updated, NEW.deleted,
           NEW.started_at, NEW.duration, NEW.kind, NEW.run_by, NEW.note
    FROM to_regclass(NEW.target) found_target WHERE found_target IS NOT NULL;
    RETURN NULL;
END $$;

CREATE TRIGGER restore BEFORE INSERT ON scd2.dumped_targets FOR EACH ROW EXECUTE FUNCTION scd2_engine.restore_target();
CREATE TRIGGER restore BEFORE INSERT ON scd2.dumped_runs FOR EACH ROW EXECUTE FUNCTION scd2_engine.restore_run();
ALTER TABLE scd2.dumped_targets ENABLE ALWAYS TRIGGER restore;
ALTER TABLE scd2.dumped_runs ENABLE ALWAYS TRIGGER restore;

SELECT pg_extension_config_dump('scd2.dumped_targets',
                                'WHERE false UNION ALL SELECT * FROM scd2_engine.targets_to_dump()');
SELECT pg_extension_config_dump('scd2.dumped_runs', 'WHERE false UNION ALL SELECT * FROM scd2_engine.runs_to_dump()');
SELECT pg_extension_config_dump('scd2.runs_run_id_seq', '');

COMMENT ON TABLE scd2.dumped_targets IS 'internal: carries scd2.targets through a dump';
COMMENT ON TABLE scd2.dumped_runs IS 'internal: carries scd2.runs through a dump';
COMMENT ON FUNCTION scd2_engine.restore_target IS 'internal: restores a definition, if its target is there';
COMMENT ON FUNCTION scd2_engine.restore_run IS 'internal: restores a run, if its target is there';
