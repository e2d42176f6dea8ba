-- The strategy "capture", for both editions. Triggers on a live table write each change to a queue, and a run reads
-- that queue as a log:
--
--   capture.sql   what a target has, and how that is found    define.sql   its part of scd2.define
--   entries.sql   what a trigger writes                       drain.sql    what a run reads, and when it compares
--   triggers.sql  the triggers, and putting them back         events.sql   from entries to a key's events
--   upkeep.sql    forgetting, erasing and sweeping            images.sql   reading an entry's row after a migration
--   settings.sql  text that no setting bears on               gone.sql     a source that has been dropped
--
-- The catalog names none of these objects. They are tied by triggers, which follow renames, dumps and drops. Those that
-- write the queue name it in their condition. Three others never fire. scd2_queue, on the queue, and scd2_source_<n>,
-- on the source, name the target's own trigger function, as only its owner can. scd2_target, on the target, has the
-- same arguments as scd2_queue: a tag. So a dump restores without the target, or without the source.

-- A queue is a table of this type, so it goes with scd2, and nobody can change its columns. An update keeps the type.
DO $$
BEGIN
    IF to_regtype('scd2_engine.queue_entry') IS NULL THEN
        CREATE TYPE scd2_engine.queue_entry AS (
            place   bigint,       -- from a sequence
            xact    xid8,
            began   timestamptz,  -- with xact, it tells transactions apart even after a restore
            at      timestamptz,
            kind    "char",       -- see entries.sql
            shape   text,
            context text[],
            image   text,         -- the row
            seen    pg_snapshot   -- the writer's, if the table has a deferrable key
        );
    END IF;
END $$;

CREATE TYPE scd2_engine.capture AS (
    target   regclass,
    name     text,
    options  jsonb,
    state    jsonb,
    key      text[],
    source   regclass,
    queue    regclass,
    routine  regprocedure  -- the target's own trigger function
);

-- A column of the log that a run reads.
CREATE TYPE scd2_engine.event_column AS (
    name       text,
    alias      text,
    type       text,
    collating  text,
    is_touchy  boolean,  -- see settings.sql
    is_dropped boolean,  -- from the source, while entries that have it wait
    generation text      -- of a virtual column, which triggers do not see
);

-- What a run is to do: drain.sql.
CREATE TYPE scd2_engine.drain AS (
    queue    text,
    present  text,       -- if it compares, a query for the table's rows as entries
    before   jsonb,      -- the state's member "capture" while the run is at work, which an undo puts back
    after    jsonb,
    clock    timestamptz,
    options  jsonb,      -- the definition of the log to merge; NULL if there is nothing to do
    columns  text[],     -- those of that log that are the table's
    context  text[],     -- and the others that are stored
    earliest timestamp   -- no event is before it, on the target's clock
);

COMMENT ON TYPE scd2_engine.queue_entry IS 'internal: a captured change';
COMMENT ON TYPE scd2_engine.capture IS 'internal: a target that captures its source';
COMMENT ON TYPE scd2_engine.event_column IS 'internal: a column of the log that is made of a queue';
COMMENT ON TYPE scd2_engine.drain IS 'internal: a run on a queue';

-- The items of the option "context": each a setting, and the column that stores it.
CREATE FUNCTION scd2_engine.context_of(options jsonb) RETURNS TABLE (place bigint, setting text, name text)
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item  text;
    parts text[];
BEGIN
    place := 0;
    FOREACH item IN ARRAY coalesce(scd2_engine.parse_list('context', nullif(btrim(options ->> 'context'), '')), '{}')
    LOOP
        parts := regexp_match(item, E'^([\\w$]+(?:[.][\\w$]+)*)(?:\\s+as\\s+("(?:[^"]|"")+"|[\\w$]+))?$', 'i');
        IF parts IS NULL THEN
            PERFORM scd2_engine.fail('syntax_error', format('context is not a list of settings: "%s"', item),
                                     'Write it as: ''app.user_id AS user_id, application_name''.');
        END IF;
        place := place + 1;
        setting := lower(parts[1] COLLATE "C");
        name := scd2_engine.parse_name(coalesce(parts[2], substring(parts[1] FROM '[^.]+$')));
        RETURN NEXT;
    END LOOP;
END $$;

-- The trigger that lets a table write a queue, or NULLs.
CREATE FUNCTION scd2_engine.source_link(queue regclass, OUT link pg_trigger)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT t.* INTO link FROM pg_trigger own
    JOIN pg_depend d ON (d.refclassid, d.refobjid, d.classid) = ('pg_proc'::regclass, own.tgfoid, own.tableoid)
    JOIN pg_trigger t ON t.oid = d.objid
    WHERE own.tgrelid = queue AND own.tgname = 'scd2_queue' AND starts_with(t.tgname, 'scd2_source_');
END $$;

-- The table whose changes a queue takes, or NULL.
CREATE FUNCTION scd2_engine.captured_table(queue regclass) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (scd2_engine.source_link(queue)).tgrelid;
END $$;

-- What a target has under a definition. The parts that are missing are NULL.
CREATE FUNCTION scd2_engine.capture_of(target regclass, options jsonb, state jsonb, OUT capture scd2_engine.capture)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    capture.target := target;
    capture.name := (SELECT c.relname FROM pg_class c WHERE c.oid = target);
    capture.options := options;
    capture.state := state;
    capture.key := ARRAY(SELECT scd2_engine.parse_name(k)
                         FROM unnest(scd2_engine.parse_list('key', options ->> 'key')) k);
    capture.queue := scd2_engine.queue_of(target);
    capture.routine := (SELECT t.tgfoid FROM pg_trigger t WHERE t.tgrelid = capture.queue AND t.tgname = 'scd2_queue');
    -- A table that has taken the source's name is the source. Without one, the source may have been renamed.
    capture.source := coalesce(to_regclass(options ->> 'source'), scd2_engine.captured_table(capture.queue));
END $$;

-- The same under its stored definition. All is NULL for a target of another strategy.
CREATE FUNCTION scd2_engine.stored_capture(target regclass) RETURNS scd2_engine.capture
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT scd2_engine.capture_of(t.target, t.options, t.state) FROM scd2.targets t
            WHERE t.target = stored_capture.target AND t.options ->> 'strategy' = 'capture');
END $$;

-- A table with its partitions and children.
CREATE FUNCTION scd2_engine.captured_parts(source regclass) RETURNS oid[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (SELECT c.relhassubclass FROM pg_class c WHERE c.oid = source) THEN
        RETURN scd2_engine.parts_of(source);
    END IF;
    RETURN ARRAY[source::oid];
END $$;
