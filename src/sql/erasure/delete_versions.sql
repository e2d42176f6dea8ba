-- Does what as_owner does, for a statement that deletes the versions that "leaving" picks; see watch_cascades.
-- That is NULL if it only updates.
CREATE FUNCTION scd2_engine.delete_versions(target regclass, leaving text, statement text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counts jsonb := scd2_engine.watch_cascades(target, leaving);
    result text := scd2_engine.as_owner(target, statement);
BEGIN
    PERFORM scd2_engine.refuse_cascaded(target, counts);
    RETURN result;
END $$;

COMMENT ON FUNCTION scd2_engine.delete_versions IS
    'internal: runs a statement as a target''s owner, and refuses it if a foreign key takes other rows along';
