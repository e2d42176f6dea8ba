-- Each role reads its share of the catalog. The library reads and writes as the tables' owner, who sees all.
ALTER TABLE scd2.targets ENABLE ROW LEVEL SECURITY;
ALTER TABLE scd2.runs ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON scd2.targets FOR SELECT USING (scd2_engine.may_see(target));
CREATE POLICY reading ON scd2.runs FOR SELECT USING (scd2_engine.may_see(target));

CREATE FUNCTION scd2_engine.refuse_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'permission denied for table %', TG_TABLE_NAME
        USING ERRCODE = 'insufficient_privilege', HINT = 'Change a definition with scd2.define or scd2.set_option.';
END $$;

COMMENT ON FUNCTION scd2_engine.refuse_write IS 'internal: keeps other roles from writing the catalog';

-- A member of pg_write_all_data with BYPASSRLS could plant SQL that a target's owner then runs. It lacks TRUNCATE.
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE ON scd2.targets
WHEN (NOT pg_catalog.has_table_privilege('scd2.targets'::pg_catalog.regclass, 'TRUNCATE'))
EXECUTE FUNCTION scd2_engine.refuse_write();
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE ON scd2.runs
WHEN (NOT pg_catalog.has_table_privilege('scd2.runs'::pg_catalog.regclass, 'TRUNCATE'))
EXECUTE FUNCTION scd2_engine.refuse_write();
ALTER TABLE scd2.targets ENABLE ALWAYS TRIGGER guard;
ALTER TABLE scd2.runs ENABLE ALWAYS TRIGGER guard;
