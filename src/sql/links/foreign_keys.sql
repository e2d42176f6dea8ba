-- Drops the foreign keys from linked columns to their target that have an action or cannot be deferred, and returns
-- the commands that make them anew. Facts that are looked up in between are checked in one pass.
CREATE FUNCTION scd2_engine.drop_acting_keys(target regclass, link scd2_engine.link, OUT commands text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old record;
BEGIN
    commands := '{}'::text[];
    FOR old IN
        SELECT k.conname, k.conrelid::regclass AS holder, obj_description(k.oid, 'pg_constraint') AS comment,
               concat(format('FOREIGN KEY (%s) REFERENCES %s (%s)', scd2_engine.name_list(p.ours),
                             k.confrelid::regclass, scd2_engine.name_list(p.theirs)),
                      CASE WHEN k.confmatchtype = 'f' THEN ' MATCH FULL' END, ' DEFERRABLE',
                      CASE WHEN k.condeferred THEN ' INITIALLY DEFERRED' END,
                      CASE WHEN NOT k.convalidated THEN ' NOT VALID' END) AS definition
        FROM pg_constraint k,
             LATERAL (SELECT array_agg(f.attname::text ORDER BY c.place) AS ours,
                             array_agg(t.attname::text ORDER BY c.place) AS theirs
                      FROM unnest(k.conkey, k.confkey) WITH ORDINALITY c (from_number, to_number, place)
                      JOIN pg_attribute f ON (f.attrelid, f.attnum) = (k.conrelid, c.from_number)
                      JOIN pg_attribute t ON (t.attrelid, t.attnum) = (k.confrelid, c.to_number)) p
        WHERE k.contype = 'f' AND k.conparentid = 0 AND k.confrelid = ANY (scd2_engine.parts_of(target))
          AND k.conrelid = ANY (scd2_engine.parts_of(scd2_engine.facts_of(link))) AND p.ours && link.columns
          AND (k.confdeltype <> 'a' OR k.confupdtype <> 'a' OR NOT k.condeferrable)
          -- PostgreSQL 18 has keys with a PERIOD, which have no action, and keys that are not enforced.
          AND NOT to_jsonb(k) @> ANY (ARRAY['{"conperiod": true}', '{"conenforced": false}']::jsonb[])
        ORDER BY k.conname
    LOOP
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', old.holder, old.conname);
        commands := commands
            || format('ALTER TABLE %s ADD CONSTRAINT %I %s', old.holder, old.conname, old.definition)
            || format('COMMENT ON CONSTRAINT %I ON %s IS %L', old.conname, old.holder, old.comment);
        RAISE NOTICE 'foreign key "%" of table "%" is made anew as NO ACTION DEFERRABLE', old.conname,
            scd2_engine.table_name(old.holder);
    END LOOP;
END $$;
