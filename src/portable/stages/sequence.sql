-- sequence_by: a row is void if one that is later in the sequence has an earlier time.
--
-- Any earlier row of a key can void one in the run's ranges, and a row there can void any later one. So a key that
-- takes part is read from its beginning, and merged from the start of the ranges on.

-- Is there a sequence_by that the run must follow?
CREATE FUNCTION scd2_engine.is_sequenced(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN job.options ? 'sequence_by' AND (job.plan).restates IS NOT TRUE;

-- A stored deletion that a late row may have voided.
CREATE FUNCTION scd2_engine.refuse_doubt(key text, at text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('object_not_in_prerequisite_state',
    format('cannot tell whether a late row voids the deletion of key %s at %s', key, at),
    'Keep the source''s rows for as long as late ones can come. To let the deletion stand, pass force => true.',
    'The deletion''s row has left the source, and its place in sequence_by is not stored.');

-- Gives each row its "place" in its key's sequence, and says which are void. Stored versions take part like source
-- rows, since a staging table or a trimmed log no longer has those. A stored deletion has no place.
CREATE FUNCTION scd2_engine.stage_sequenced(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    sequence text := (SELECT string_agg(s.alias, ', ' ORDER BY c.ordinality)
                      FROM unnest((job.source).sequence) WITH ORDINALITY c (name)
                      JOIN unnest(job.slots) s ON s.name = c.name AND 'order_by' = ANY (s.groups));
    stored   text := '';
BEGIN
    IF shape.has_stored THEN
        stored := scd2_engine.render(job.slots, $sql$
            UNION ALL
            SELECT {columns}, at, gone, bucket, merged, is_source, n, follows, is_pruned FROM scd2_unsifted$sql$);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_sequenced AS MATERIALIZED (
            SELECT *, (place < max(place) OVER earlier) IS TRUE AS is_void,
                   max(place) FILTER (WHERE is_source AND merged) OVER earlier
                       > coalesce(max(place) FILTER (WHERE NOT is_source) OVER earlier, 0) AS follows_new_place
            FROM (SELECT *, CASE WHEN num_nulls({sequence}) = 0 AND (is_source OR NOT (gone OR is_pruned))
                                 THEN dense_rank() OVER (PARTITION BY {keys} ORDER BY {sequence}) END AS place
                  FROM (SELECT {columns}, at, gone, bucket, merged, is_source, n, follows, false AS is_pruned
                        FROM {input}
                        {stored}) events) placed
            WINDOW earlier AS (PARTITION BY {keys} ORDER BY at{exact_time}
                               GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        ),
        scd2_counting AS (
            SELECT {columns}, at, gone, bucket, merged, is_source, n, follows
            FROM scd2_sequenced
            WHERE is_source AND NOT is_void AND {is_read}
        )$sql$,
        'input', input, 'stored', stored, 'sequence', sequence,
        'exact_time', scd2_engine.only_if((job.mapping).is_cast, ', seen'),
        'is_read', scd2_engine.ranges_sql('at', job.time_type, shape.read));
END $$;

-- Prunes the buckets of void rows, which may have left values in their winners. A stored event stays there only if it
-- is not void, and the source could not bring it back.
--
-- Once a deletion's row has left the source, there is no telling whether it is void. It cannot be for a row that is
-- no further in the sequence than a version which it follows.
CREATE FUNCTION scd2_engine.stage_sifted_events(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan scd2_engine.plan := job.plan;
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_stored_events AS MATERIALIZED (
            SELECT {columns}, at, gone, bucket, merged, is_source, n, follows,
                   NULL::text AS tie, false AS is_alone, false AS is_complete,
                   is_pruned OR merged AND (is_void OR meets_void AND is_matched IS TRUE) AS is_pruned
            FROM (SELECT *, bool_or(is_void) OVER same_bucket AS meets_void,
                         max(at) FILTER (WHERE is_source) OVER same_bucket >= at AS is_decided,
                         CASE WHEN gone THEN bool_or(is_source) OVER same_instant
                              ELSE max(coalesce(place, 0)) FILTER (WHERE is_source AND NOT gone) OVER same_instant
                                   >= coalesce(place, 0) END AS is_matched
                  FROM scd2_sequenced
                  WINDOW same_bucket AS (PARTITION BY {keys}, bucket),
                         same_instant AS (PARTITION BY {keys}, bucket, at)) events
            WHERE CASE WHEN is_source THEN false
                       WHEN {doubts} AND gone AND follows_new_place AND is_decided IS NOT TRUE
                           THEN scd2_engine.refuse_doubt({key_text}, at::{time_type}::text)
                       ELSE true END
        )$sql$,
        'doubts', (NOT (plan.force OR plan.prune OR plan.counts_only))::text,
        'key_text', (job.form).key_text, 'time_type', job.time_type::text);
END $$;

-- A FROM item with the rows of another, and "has_void": their key has a void row in the time that is merged.
CREATE FUNCTION scd2_engine.with_has_void_sql(job scd2_engine.job, item text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        (SELECT r.*, v.has_void IS TRUE AS has_void
         FROM {item} r
         LEFT JOIN (SELECT DISTINCT {keys}, true AS has_void FROM scd2_sequenced WHERE is_void AND merged) v
             ON {keys&ARRAY[r.@] = ARRAY[v.@] AND (r.@ IS NULL) = (v.@ IS NULL)}) marked$sql$,
        'item', item);
END $$;
