-- Runs a statement as a target's owner, and refuses it if a foreign key takes other rows along. "leaving" picks the
-- versions that it deletes, and is NULL if it only updates; see watch_cascades.
CREATE FUNCTION scd2_engine.delete_versions(target regclass, leaving text, statement text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counts jsonb := scd2_engine.watch_cascades(target, leaving);
    result text := scd2_engine.as_owner(target, statement);
BEGIN
    PERFORM scd2_engine.refuse_cascaded(target, counts);
    RETURN result;
END $$;
