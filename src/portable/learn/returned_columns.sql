-- Columns that were dropped from the source and added again. Its old rows then no longer say what they said.

-- For each relation that the source reads, the names of its columns by their numbers, and '' for one that was dropped.
-- NULL if the source's past cannot be merged again.
CREATE FUNCTION scd2_engine.source_tables(job scd2_engine.job) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT jsonb_object_agg(format('%s.%I', c.relnamespace::regnamespace, c.relname),
                                    (SELECT jsonb_agg(CASE WHEN attisdropped THEN '' ELSE attname END ORDER BY attnum)
                                     FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0))
            FROM scd2_engine.objects_read(job.options) o JOIN pg_class c ON (c.tableoid, c.oid) = (o.class, o.object)
            WHERE NOT job.on_current);
END $$;

-- Refuses a run if such a column lacks a value that the target holds for a key.
CREATE FUNCTION scd2_engine.check_returned(job scd2_engine.job) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    now   jsonb;
    added text[];
    name  text;
    lacks boolean;
BEGIN
    IF job.on_current OR job.is_empty OR (job.plan).force THEN
        RETURN;
    END IF;
    now := scd2_engine.source_tables(job);
    IF now <> job.state -> 'tables' THEN
        added := (scd2_engine.replaced_columns(job.options, job.state -> 'tables', now)).names;
    END IF;
    FOR name IN SELECT s.name FROM unnest(job.slots) s
                WHERE s.groups @> '{written,present}' AND job.state -> 'columns' ? s.name
                  AND (job.state -> 'departed' ? s.name OR s.name = ANY (added))
    LOOP
        EXECUTE scd2_engine.render(job.slots, $sql$
            SELECT EXISTS (SELECT {keys|@stored}, {returned}::text COLLATE "C" FROM {target} source
                           WHERE {returned}::text IS NOT NULL
                           EXCEPT
                           SELECT {keys|@source}, {returned}::text COLLATE "C" FROM {source})$sql$,
            'returned', quote_ident(name), 'source', (job.source).item, 'target', (job.form).target)
        INTO lacks;
        IF lacks THEN
            PERFORM scd2_engine.refuse_returned(job.target, name);
        END IF;
    END LOOP;
END $$;
