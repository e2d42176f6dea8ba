-- How an entry finds its table again after a dump.
--
-- An OID does not survive a dump, a stored name misses a rename, and a regclass fails the whole restore if the dump
-- has left its table out. So the table carries its entry's id, as a tag. The tag is the value of a column's option
-- that has no effect on that kind of table: n_distinct_inherited, or n_distinct if it is partitioned. Only the owner
-- can set it, readers and writers do not wait for that, LIKE does not copy it, and pg_dump restores it before any row.
CREATE OR REPLACE VIEW scd2_engine.tags AS
SELECT a.attrelid AS relid, a.attname, o.option_name, o.option_value AS tag
FROM pg_attribute a, pg_options_to_table(a.attoptions) o
WHERE a.attoptions IS NOT NULL AND NOT a.attisdropped AND o.option_value ~ '^9[0-9]{17}$';

COMMENT ON VIEW scd2_engine.tags IS 'internal: the ids of entries that tables carry';

-- Gives a table a tag in place of any that it has, or with NULL none. If the table is busy, a later run does it.
CREATE FUNCTION scd2_engine.tag_table(target regclass, id bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    change text;
BEGIN
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE NOWAIT', target);
    FOR change IN
        SELECT format('%I RESET (%I)', t.attname, t.option_name) FROM scd2_engine.tags t WHERE t.relid = target
    LOOP
        EXECUTE format('ALTER TABLE ONLY %s ALTER %s', target, change);
    END LOOP;
    SELECT format('%I SET (%I = %s)', a.attname, option, id) INTO change
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid,
         concat('n_distinct', CASE WHEN c.relkind = 'r' THEN '_inherited' END) option
    WHERE c.oid = target AND id IS NOT NULL AND a.attnum > 0 AND NOT a.attisdropped
      AND option NOT IN (SELECT o.option_name FROM pg_options_to_table(a.attoptions) o)
    ORDER BY a.attnum LIMIT 1;
    IF FOUND THEN
        EXECUTE format('ALTER TABLE ONLY %s ALTER %s', target, change);
    END IF;
EXCEPTION WHEN lock_not_available OR object_in_use THEN
    NULL;
END $$;

-- A table's name and owner, which stand in for a tag that it does not have yet.
CREATE FUNCTION scd2_engine.label_of(relid oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('%I.%I of role %I', n.nspname, c.relname, pg_get_userbyid(c.relowner))
            FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = relid);
END $$;

-- The table of an entry, or NULL. The arguments are what was true when the entry was last written.
-- It is declared IMMUTABLE for the sake of a generated column, which a restore computes anew.
CREATE OR REPLACE FUNCTION scd2_engine.find_table(id bigint, last_oid oid, label text, was_tagged boolean)
RETURNS regclass LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables oid[];
BEGIN
    IF scd2_engine.label_of(last_oid) = label
       AND was_tagged = EXISTS (SELECT FROM scd2_engine.tags t WHERE t.relid = last_oid AND t.tag = id::text) THEN
        RETURN last_oid;
    END IF;

    -- A copy that was made by pg_dump has the tag too, and then the label decides.
    tables := ARRAY(SELECT t.relid FROM scd2_engine.tags t WHERE t.tag = id::text);
    IF cardinality(tables) > 1 THEN
        tables := ARRAY(SELECT t FROM unnest(tables) t WHERE scd2_engine.label_of(t) = label);
    ELSIF tables = '{}' THEN
        tables := ARRAY(SELECT c.oid FROM pg_class c
                        WHERE c.relkind IN ('r', 'p') AND strpos(label, quote_ident(c.relname)) > 0
                          AND scd2_engine.label_of(c.oid) = label
                          AND NOT EXISTS (SELECT FROM scd2_engine.tags t WHERE t.relid = c.oid));
        IF was_tagged AND tables = '{}' THEN
            -- It was dropped, or left out.
            RETURN NULL;
        ELSIF was_tagged THEN
            -- This is another table of its name, or has lost the column with the tag.
            tables := '{}';
        END IF;
    END IF;
    IF tables = '{}' THEN
        RAISE WARNING 'the definition of target % is not restored, because its table was not found', label
            USING HINT = 'If the table is still there, under this name or another, call scd2.define on it.';
    END IF;
    RETURN tables[1];
END $$;

-- The tag of an entry's journal, which is no target's.
CREATE OR REPLACE FUNCTION scd2_engine.journal_tag(id bigint) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN '8' OPERATOR(pg_catalog.||) pg_catalog.substr(id::text, 2);
END $$;

-- The journal of an entry, or NULL. "last_oid" is the OID that it was created with, which a restore does not keep.
-- Anyone can copy a tag, so then only a table of the target's owner counts.
CREATE OR REPLACE FUNCTION scd2_engine.find_journal(id bigint, last_oid text, target regclass) RETURNS regclass
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tagged CONSTANT text[] := ARRAY['n_distinct_inherited=' || scd2_engine.journal_tag(id)];
    owner  oid := (SELECT c.relowner FROM pg_class c WHERE c.oid = target);
BEGIN
    RETURN coalesce(
        (SELECT a.attrelid FROM pg_attribute a
         WHERE a.attrelid = CASE WHEN last_oid ~ '^[0-3]?[0-9]{1,9}$|^4[01][0-9]{8}$' THEN last_oid::oid END
           AND a.attnum = 1 AND a.attoptions @> tagged),
        (SELECT a.attrelid FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = 1
         WHERE c.relkind = 'r' AND c.relreplident = 'f' AND (c.relowner = owner OR owner IS NULL)
           AND a.attoptions @> tagged
         ORDER BY c.oid LIMIT 1));
END $$;
