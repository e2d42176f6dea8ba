-- Replaces the links of a target. The caller has taken its turn.
CREATE FUNCTION scd2_engine.store_links(target regclass, links jsonb) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.require_owner(target);
    UPDATE scd2_engine.own_entries e
    SET state = CASE links WHEN '{}' THEN e.state - 'links' ELSE jsonb_set(e.state, '{links}', links) END
    WHERE e.target = store_links.target;
END $$;

-- A role can write its own entries directly, so a trigger checks their links. The catalog's owner restores them.
CREATE OR REPLACE FUNCTION scd2_engine.guard_links() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NEW.state -> 'links' IS DISTINCT FROM OLD.state -> 'links' AND NOT has_table_privilege(TG_RELID, 'TRUNCATE') THEN
        PERFORM scd2_engine.vet_links(OLD.state -> 'links', NEW.state -> 'links');
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER guard_links BEFORE INSERT OR UPDATE OF state ON scd2_engine.entries
FOR EACH ROW WHEN (NEW.state ? 'links') EXECUTE FUNCTION scd2_engine.guard_links();
ALTER TABLE scd2_engine.entries ENABLE ALWAYS TRIGGER guard_links;
