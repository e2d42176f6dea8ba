-- A member of pg_write_all_data needs no grant, and with BYPASSRLS no policy stops it. Triggers do. They know the
-- catalog's owner by the privilege TRUNCATE, which that member lacks.

-- Lets a role write only the entries of its own tables, and notes what scd2_engine.find_table goes by. Being STABLE,
-- it sees the table as that function will.
CREATE OR REPLACE FUNCTION scd2_engine.guard_entry() RETURNS trigger
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owns_catalog CONSTANT boolean := has_table_privilege(TG_RELID, 'TRUNCATE');
BEGIN
    IF owns_catalog AND TG_OP = 'DELETE' THEN
        RETURN OLD;
    ELSIF owns_catalog AND TG_OP = 'INSERT' AND NEW.id IS NOT NULL THEN
        -- A row of a dump.
        RETURN NEW;
    ELSIF TG_OP = 'INSERT' THEN
        -- Nobody may choose it, or an entry could claim the tag of another's table.
        NEW.id := 9e17 + abs(uuid_hash_extended(gen_random_uuid(), 0) % 1e17);
    ELSIF TG_OP = 'UPDATE' THEN
        NEW.id := OLD.id;
        NEW.last_oid := OLD.target;
    END IF;
    IF NOT owns_catalog AND NOT EXISTS (
        SELECT FROM pg_class c WHERE c.oid = NEW.last_oid AND pg_get_userbyid(c.relowner) = current_user)
    THEN
        RAISE EXCEPTION 'permission denied for table %', TG_TABLE_NAME
            USING ERRCODE = 'insufficient_privilege', HINT = 'Change a definition with scd2.define or scd2.set_option.';
    END IF;
    NEW.label := scd2_engine.label_of(NEW.last_oid);
    NEW.is_tagged := EXISTS (SELECT FROM scd2_engine.tags t WHERE t.relid = NEW.last_oid AND t.tag = NEW.id::text);
    RETURN NEW;
END $$;

-- Lets a role only add runs, and only to its own targets.
CREATE OR REPLACE FUNCTION scd2_engine.guard_run() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP <> 'INSERT' OR NOT EXISTS (SELECT FROM scd2_engine.own_entries e WHERE e.id = NEW.id) THEN
        RAISE EXCEPTION 'permission denied for table %', TG_TABLE_NAME
            USING ERRCODE = 'insufficient_privilege', HINT = 'Only a run adds to scd2.runs.';
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE ON scd2_engine.entries
FOR EACH ROW EXECUTE FUNCTION scd2_engine.guard_entry();
CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE ON scd2_engine.run_log
FOR EACH ROW WHEN (NOT has_table_privilege('scd2_engine.run_log'::regclass, 'TRUNCATE'))
EXECUTE FUNCTION scd2_engine.guard_run();
ALTER TABLE scd2_engine.entries ENABLE ALWAYS TRIGGER guard;
ALTER TABLE scd2_engine.run_log ENABLE ALWAYS TRIGGER guard;

-- The tables themselves can be read for the sake of pg_dump --enable-row-security.
ALTER TABLE scd2_engine.entries ENABLE ROW LEVEL SECURITY;
ALTER TABLE scd2_engine.run_log ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS reading ON scd2_engine.entries;
DROP POLICY IF EXISTS reading ON scd2_engine.run_log;
DROP POLICY IF EXISTS adding ON scd2_engine.run_log;
CREATE POLICY reading ON scd2_engine.entries FOR SELECT USING (scd2_engine.may_see(target));
CREATE POLICY reading ON scd2_engine.run_log FOR SELECT USING (id IN (SELECT e.id FROM scd2_engine.entries e));
CREATE POLICY adding ON scd2_engine.run_log FOR INSERT WITH CHECK (true);
