-- truncated_when: a row that ends every key which has no row at its instant.
--
-- Each key that takes part gets the truncations of the time that is read as deletions of its own. Between the two
-- stages that do this, "follows" marks them, which is false for any other source event.

-- SQL for whether a source row is a truncation.
CREATE FUNCTION scd2_engine.is_truncation_sql(job scd2_engine.job) RETURNS text IMMUTABLE
RETURN '(' || coalesce((job.source).truncated_when.sql, 'false') || ' IS TRUE)';

-- Their instants in the run's ranges. If there are any, all keys take part.
CREATE FUNCTION scd2_engine.find_truncations(job scd2_engine.job, OUT instants timestamp[])
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.options ? 'truncated_when' THEN
        EXECUTE format('SELECT array_agg(DISTINCT scd2_engine.instant(%s)) FROM %s WHERE %s AND %s',
                       (job.mapping).event_time, (job.source).item, scd2_engine.time_sql(job, (job.plan).ranges),
                       (job.source).truncated_when.sql) INTO instants;
    END IF;
END $$;

-- Can there be one in the time that a statement reads?
CREATE FUNCTION scd2_engine.reads_truncations(job scd2_engine.job, shape scd2_engine.shape) RETURNS boolean IMMUTABLE
RETURN job.options ? 'truncated_when' AND NOT (job.plan).restates AND (shape.all_keys OR shape.is_wide);

-- Adds the truncations to each key's events. No key_filter narrows them.
CREATE FUNCTION scd2_engine.stage_truncated(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    takers text := 'scd2_keys';
BEGIN
    IF shape.all_keys THEN
        takers := scd2_engine.render(job.slots, '(SELECT DISTINCT {keys} FROM (SELECT {keys} FROM {input}{stored}) s)',
            'input', input, 'stored', scd2_engine.only_if(shape.has_stored,
                scd2_engine.render(job.slots, ' UNION ALL SELECT {keys} FROM scd2_stored')));
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_truncations AS MATERIALIZED (
            SELECT *, {bucket} AS bucket, {merged} AS merged
            FROM (SELECT {time}::{clock} AS at{values:, @source AS @}
                  FROM {source}
                  WHERE {is_read} AND {truncated_when}) typed
        ),
        scd2_truncated AS (
            SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM {input}
            UNION ALL
            SELECT {keys|k.@}{values:, t.@}, t.at, true, t.bucket, t.merged, true, NULL, true
            FROM scd2_truncations t CROSS JOIN {takers} k
        )$sql$,
        'bucket', shape.bucket, 'merged', CASE WHEN shape.is_wide THEN shape.merged ELSE 'true' END,
        'time', (job.mapping).event_time, 'clock', (job.form).clock, 'source', (job.source).item,
        'is_read', scd2_engine.time_sql(job, scd2_engine.source_time_of(job, shape)),
        'truncated_when', (job.source).truncated_when.sql, 'input', input, 'takers', takers);
END $$;

-- Drops those at whose instant the key has a row. A stored version that the run keeps stands in for its source row.
CREATE FUNCTION scd2_engine.stage_spared(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_spared AS (
            SELECT {columns}, at, gone, bucket, merged, is_source, n, false AS follows
            FROM (SELECT *, bool_or(NOT (is_source AND follows)) OVER (PARTITION BY {keys}, at) AS has_row
                  FROM (SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM {input}
                        {stored}) events) met
            WHERE is_source AND NOT (follows AND has_row)
        )$sql$,
        'input', input, 'stored', scd2_engine.only_if(shape.has_stored, scd2_engine.render(job.slots, $sql$
            UNION ALL
            SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM scd2_stored_events
            WHERE NOT (gone OR is_pruned) AND at IN (SELECT at FROM scd2_truncations)$sql$)));
END $$;

-- The condition that a stored event "e" is a truncation's deletion, and that a row of its instant has come since. That
-- key has never been deleted, so the row inherits.
CREATE FUNCTION scd2_engine.is_taken_back_sql(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        gone AND ({keys|ARRAY[@], @ IS NULL}, at) IN (
            SELECT {keys|ARRAY[@], @ IS NULL}, at FROM scd2_source_rows
            WHERE {merged} AND at IN (SELECT at FROM scd2_truncations))$sql$,
        'merged', shape.merged);
END $$;
