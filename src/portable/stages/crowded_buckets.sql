-- A short cut for a large run on a log in which most rows lose their bucket. Sorting them would be most of the run's
-- work, and a row cannot win or tie unless its instant is the last of some key and bucket.

-- The rows that have such an instant.
CREATE FUNCTION scd2_engine.stage_hopefuls(job scd2_engine.job, input text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_hopefuls AS (
            SELECT * FROM {input} WHERE at IN (SELECT max(at) FROM {input} GROUP BY {keys}, bucket)
        )$sql$,
        'input', input);
END $$;

-- Does that pay? It reads the source once more, which is cheap only for a table, and a sample of the last two buckets
-- must show that it drops two rows in three. A value that the target cannot hold is refused even in a row that loses.
CREATE FUNCTION scd2_engine.has_crowded_buckets(job scd2_engine.job, shape scd2_engine.shape, OUT is_crowded boolean)
LANGUAGE plpgsql STABLE SET enable_nestloop = off AS $$
DECLARE
    starts timestamp;
BEGIN
    is_crowded := false;
    IF job.strategy <> 'log' OR job.grain = 'none' OR (job.survey).rows_read < 20000 OR job.options ? 'source_query'
       OR NOT isfinite((job.survey).newest) OR scd2_engine.inherits(job) OR shape.is_wide THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM unnest((job.source).labels) label JOIN pg_class c ON c.oid = label::regclass
                  WHERE c.relkind NOT IN ('r', 'p', 'm'))
          OR EXISTS (SELECT FROM unnest(job.slots) s
                     WHERE s.groups @> '{written,present}' AND s.source <> s.stored) THEN
        RETURN;
    END IF;

    starts := (scd2_engine.bucket((job.survey).newest, job.time_type, job.grain)).starts;
    starts := (scd2_engine.bucket(starts - interval '1 us', job.time_type, job.grain)).starts;
    shape.read := shape.read * scd2_engine.span(starts, 'infinity');
    EXECUTE scd2_engine.render(job.slots, $sql$
        WITH {source_rows},
        scd2_sample AS MATERIALIZED (SELECT {keys}, bucket, at FROM scd2_source_rows LIMIT {size}),
        {hopefuls}
        SELECT 3 * (SELECT count(*) FROM scd2_hopefuls) < (SELECT count(*) FROM scd2_sample)$sql$,
        'source_rows', scd2_engine.stage_source_rows(job, shape), 'size', ((job.survey).rows_read / 8)::text,
        'hopefuls', scd2_engine.stage_hopefuls(job, 'scd2_sample'))
    INTO is_crowded;
END $$;
