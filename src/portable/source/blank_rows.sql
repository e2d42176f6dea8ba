-- Leaves out the rows that have nothing but the times that the load gave them, which are blank lines of a file. The
-- condition goes into the FROM items, so that nothing sees such a row: alone, it would be a dump that deletes all keys.
CREATE FUNCTION scd2_engine.skip_blank_rows(job scd2_engine.job, OUT source scd2_engine.source)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    times     text[] := coalesce((job.source).updated_at.columns || (job.source).loaded_at.columns, '{}');
    is_filled text;
BEGIN
    source := job.source;
    -- Unlike IS NOT NULL, this does not look into a composite value.
    SELECT string_agg(format('%I IS DISTINCT FROM NULL', name), ' OR ') INTO is_filled
    FROM unnest(source.names) name
    WHERE (name <> ALL (times) OR name = ANY (job.key)) AND name IS DISTINCT FROM job.roles ->> 'source';

    IF is_filled IS NOT NULL THEN
        source.item := format('(SELECT * FROM %s WHERE %s) source', source.item, is_filled);
        source.parts := ARRAY(SELECT format('(SELECT * FROM %s WHERE %s) source', part, is_filled)
                              FROM unnest(source.parts) part);
    END IF;
END $$;
