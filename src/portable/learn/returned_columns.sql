-- Columns that were dropped from the source and added again. Its old rows then no longer say what they said.

-- The source, if it is one relation whose past can be merged again.
CREATE FUNCTION scd2_engine.sole_relation(job scd2_engine.job) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT r FROM scd2_engine.named_relations(job.options ->> 'source') r
            WHERE NOT job.on_current AND cardinality((job.source).parts) = 1);
END $$;

-- The columns that were added since the last run, to a table that has lost one. The state's "width" is the highest
-- column number at that run.
CREATE FUNCTION scd2_engine.added_after_drop(job scd2_engine.job) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    relation regclass := scd2_engine.sole_relation(job);
    width    int := (job.state ->> 'width')::int;
BEGIN
    RETURN ARRAY(SELECT attname::text FROM pg_attribute
                 WHERE attrelid = relation AND attnum > width
                   AND EXISTS (SELECT FROM pg_attribute
                               WHERE attrelid = relation AND attnum <= width AND attisdropped));
END $$;

-- Refuses a run if such a column lacks a value that the target holds for a key.
CREATE FUNCTION scd2_engine.check_returned(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    added text[];
    name  text;
    lacks boolean;
BEGIN
    IF job.on_current OR job.is_empty OR (job.plan).force THEN
        RETURN;
    END IF;
    added := scd2_engine.added_after_drop(job);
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
