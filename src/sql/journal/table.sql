-- The table <target>__journal. It has the target's columns, below their domains and without the generated ones, after
-- these of its own:
--
--   scd2_run          the run's number in scd2.runs
--   scd2_position     numbers a run's changes in the order in which they were made
--   scd2_action       An *entry* is a row of the target: "insert", "delete", or "before" and "after" of one update.
--                     A *head* stands for a run, and has "run".
--   scd2_written_at   of a head: when the run ended, or NULL while it is at work
--   scd2_facts        of a head: "kind"; "quiet" if it writes no entries; "loaded", the rows of a first load;
--                     for an edit, its "call" and the "depth" of its trigger
--   scd2_state        of a head: the target's state before the run, as long as that can be undone
--
-- The head of run 0 describes the journal. Its scd2_written_at is the instant from which the past is known. Its facts
-- are "after_run", the last run whose entries are missing, and what journal_columns goes by.
--
-- The routines of this folder that take a journal are called as the target's owner, in its turn.

-- Whether a definition asks for a journal.
CREATE FUNCTION scd2_engine.keeps_journal(options jsonb) RETURNS boolean IMMUTABLE
RETURN (options OPERATOR(pg_catalog.?) 'keep_past'
        OR (options OPERATOR(pg_catalog.->>) 'keep_undo')::int OPERATOR(pg_catalog.>) 0) IS TRUE;

-- Whether a table has the form of a journal, or of an earlier release's. After a drop that was missed, a stored OID
-- may be anybody's table.
CREATE FUNCTION scd2_engine.is_journal(relation regclass) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[] := scd2_engine.columns_of(relation);
BEGIN
    RETURN names @> '{scd2_run,scd2_position,scd2_action}' OR names @> '{run_id,change,position}';
END $$;

-- A target's journal, or NULL.
CREATE FUNCTION scd2_engine.journal_of(target regclass) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    journal regclass := (SELECT t.journal FROM scd2.targets t WHERE t.target = journal_of.target);
BEGIN
    RETURN CASE WHEN scd2_engine.is_journal(journal) THEN journal END;
END $$;

-- The names of a definition's key.
CREATE FUNCTION scd2_engine.key_of(options jsonb) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT scd2_engine.parse_name(k) FROM unnest(scd2_engine.parse_list('key', options ->> 'key')) k);
END $$;

-- A qualified name that no relation or function has, made of a table's and a suffix that survives any shortening.
CREATE FUNCTION scd2_engine.free_name_beside(relation regclass, suffix text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stem    text := scd2_engine.table_name(relation);
    schema  regnamespace := (SELECT c.relnamespace FROM pg_class c WHERE c.oid = relation);
    ending  text := suffix;
    attempt int := 0;
    name    text;
BEGIN
    LOOP
        WHILE octet_length(stem || ending) > 63 LOOP
            stem := left(stem, -1);
        END LOOP;
        name := format('%s.%I', schema, stem || ending);
        EXIT WHEN to_regclass(name) IS NULL AND to_regprocedure(name || '()') IS NULL;
        attempt := attempt + 1;
        ending := format('%s_%s', suffix, attempt);
    END LOOP;
    RETURN name;
END $$;

-- Takes back what ALTER DEFAULT PRIVILEGES has granted on a new table, view or function.
CREATE FUNCTION scd2_engine.make_private(object text, privileges aclitem[], owner oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('REVOKE ALL ON %s FROM %s', object, concat_ws(', ', 'PUBLIC', (
        SELECT string_agg(DISTINCT a.grantee::regrole::text, ', ') FROM aclexplode(privileges) a
        WHERE a.grantee NOT IN (0, owner))));
END $$;

-- Creates a target's journal, without entries.
CREATE FUNCTION scd2_engine.create_journal(target regclass, options jsonb) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name    text := scd2_engine.free_name_beside(target, '__journal');
    journal regclass;
BEGIN
    EXECUTE format('CREATE TABLE %s (scd2_run bigint NOT NULL, scd2_position bigint NOT NULL, scd2_action text NOT NULL,
                                     scd2_written_at timestamptz, scd2_facts jsonb, scd2_state jsonb, %s)',
                   name, (SELECT string_agg(format('%I %s%s', c.name, c.base_type, c.collation_sql), ', ')
                          FROM scd2_engine.journal_columns(target, NULL, NULL) c WHERE c.generated IS NULL));
    journal := name::regclass;
    PERFORM scd2_engine.make_private(name, c.relacl, c.relowner) FROM pg_class c WHERE c.oid = journal;
    -- A publication of all tables allows no DELETE without a replica identity. A state is mostly hashes.
    EXECUTE format($sql$
        ALTER TABLE %1$s REPLICA IDENTITY FULL, ALTER scd2_state SET STORAGE EXTERNAL;
        CREATE INDEX ON %1$s (%2$s);
        CREATE INDEX ON %1$s (scd2_run) WHERE scd2_action <> 'run';
        CREATE UNIQUE INDEX ON %1$s (scd2_run) WHERE scd2_action = 'run';
        CREATE INDEX ON %1$s (scd2_run) WHERE scd2_state IS NOT NULL;
        COMMENT ON TABLE %1$s IS 'what the runs of scd2 wrote; read it with scd2.journal and scd2.known_at'$sql$,
        journal, scd2_engine.name_list(scd2_engine.key_of(options)));
    EXECUTE format($sql$INSERT INTO %s (scd2_run, scd2_position, scd2_action, scd2_facts)
                        VALUES (0, 0, 'run', $1)$sql$, journal)
    USING scd2_engine.column_facts(target) || jsonb_build_object('after_run', scd2_engine.last_writing_run(target));
    PERFORM scd2_engine.note_journal(target, journal);
    RETURN journal;
END $$;

-- The latest run that changed a target's rows, or 0.
CREATE FUNCTION scd2_engine.last_writing_run(target regclass) RETURNS bigint
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT coalesce(max(r.run_id), 0) FROM scd2.runs r
            WHERE r.target = last_writing_run.target AND r.inserted + r.updated + r.deleted > 0);
END $$;

-- Drops a journal with its view, and with the function of its triggers if those are gone.
CREATE FUNCTION scd2_engine.drop_journal(journal regclass) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.drop_idle_function(scd2_engine.qualified_name(journal)),
            scd2_engine.drop_readers_view(journal);
    EXECUTE format('DROP TABLE %s', journal);
END $$;

-- Refuses to go on while a journal, its view or the function of its triggers belongs to a former owner of the target.
CREATE FUNCTION scd2_engine.require_own_journal(target regclass, journal regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    commands text := scd2_engine.hand_over_sql(target, journal);
BEGIN
    IF commands IS NOT NULL THEN
        PERFORM scd2_engine.fail('insufficient_privilege',
            format('the journal of target "%s" belongs to another role', scd2_engine.table_name(target)),
            format('Hand it over too: %s.', commands));
    END IF;
END $$;

-- The commands that give those three to the target's owner, or NULL if it has them.
CREATE FUNCTION scd2_engine.hand_over_sql(target regclass, journal regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner   regrole := (SELECT c.relowner FROM pg_class c WHERE c.oid = target);
    view    regclass := scd2_engine.readers_view(journal);
    routine regprocedure := scd2_engine.trigger_function(target);
BEGIN
    RETURN (SELECT string_agg(format('ALTER %s OWNER TO %s', o.object, owner), '; ')
            FROM (SELECT 'TABLE ' || c.oid::regclass, c.relowner FROM pg_class c WHERE c.oid IN (journal, view)
                  UNION ALL
                  SELECT 'FUNCTION ' || routine, p.proowner FROM pg_proc p WHERE p.oid = routine) o (object, role)
            WHERE o.role <> owner);
END $$;

-- Creates, converts, mends or drops a target's journal as "options" say, and returns it or NULL.
CREATE FUNCTION scd2_engine.open_journal(target regclass, options jsonb) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    journal regclass := scd2_engine.journal_of(target);
BEGIN
    PERFORM scd2_engine.require_own_journal(target, journal);
    IF NOT scd2_engine.keeps_journal(options) THEN
        PERFORM scd2_engine.drop_triggers(target);
        IF journal IS NOT NULL THEN
            PERFORM scd2_engine.drop_journal(journal), scd2_engine.note_journal(target, NULL);
        END IF;
        RETURN NULL;
    ELSIF journal IS NULL THEN
        PERFORM scd2_engine.drop_triggers(target);
        journal := scd2_engine.create_journal(target, options);
    ELSIF 'scd2_run' <> ALL (scd2_engine.columns_of(journal)) THEN
        journal := scd2_engine.convert_journal(target, options, journal);
    END IF;
    PERFORM scd2_engine.follow_journal_columns(target, journal),
            scd2_engine.fit_triggers(target, journal, options ? 'keep_past'),
            scd2_engine.fit_readers_view(journal, options ? 'keep_past');
    RETURN journal;
END $$;

-- The part of scd2.define that concerns the journal, once the target has its columns. Returns the journal or NULL.
CREATE FUNCTION scd2_engine.fit_journal(draft scd2_engine.draft) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    journal regclass;
BEGIN
    -- scd2.erase could not find the entries of another key.
    IF draft.before -> 'key' <> draft.options -> 'key' THEN
        PERFORM scd2_engine.open_journal(draft.target, '{}');
    END IF;
    journal := scd2_engine.open_journal(draft.target, draft.options);
    IF journal IS NULL THEN
        RETURN NULL;
    ELSIF draft.outdates_rows THEN
        PERFORM scd2_engine.forbid_undo(journal);
    ELSIF draft.outdates_marks THEN
        EXECUTE format($sql$UPDATE %s SET scd2_state = scd2_state - 'marks' WHERE scd2_state IS NOT NULL$sql$, journal);
    END IF;
    PERFORM scd2_engine.trim_journal(journal, draft.options);
    RETURN journal;
END $$;
