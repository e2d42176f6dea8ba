-- A dump that an earlier release wrote is restored straight into scd2.targets.
CREATE FUNCTION scd2_engine.read_earlier_options() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.options := scd2_engine.with_earlier_prune(scd2_engine.with_origins(NEW.options), NEW.target,
                                                  ARRAY(SELECT t.target FROM scd2.targets t));
    RETURN NEW;
END $$;

CREATE TRIGGER read_earlier_options BEFORE INSERT ON scd2.targets FOR EACH ROW
WHEN (NEW.options OPERATOR(pg_catalog.?) 'key' AND NOT NEW.options OPERATOR(pg_catalog.?) 'given')
EXECUTE FUNCTION scd2_engine.read_earlier_options();
ALTER TABLE scd2.targets ENABLE ALWAYS TRIGGER read_earlier_options;
