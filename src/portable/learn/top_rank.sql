-- Tells whether a load takes up where the last one ended, though both have rows of one bucket. The head of
-- src/slices/top_rank.c says what is kept for that.

-- The highest or lowest among a rank that was kept, or NULL, and the source's rows of an instant.
CREATE FUNCTION scd2_engine.extreme_rank(
    job scd2_engine.job, at timestamp, kept jsonb, highest boolean, OUT rank jsonb, OUT is_kept boolean
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    source scd2_engine.source := job.source;
    pieces record;
BEGIN
    SELECT string_agg(format(', source.%I AS r%s', name, i), '') AS selected,
           string_agg(format(', %L', kept ->> i::text), '') AS literals,
           string_agg(format(', %L, r%s::text', i, i), '') AS members,
           string_agg(format('r%s %s NULLS %s, ', i, CASE WHEN descends <> highest THEN 'DESC' ELSE 'ASC' END,
                             CASE WHEN highest THEN 'LAST' ELSE 'FIRST' END), '') AS ordering
    INTO pieces
    FROM unnest(source.sequence || source.order_by,
                array_fill(false, ARRAY[cardinality(source.sequence)]) || source.descending)
         WITH ORDINALITY o (name, descends, i);
    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT jsonb_strip_nulls(jsonb_build_object('at', $1{members})), is_kept
        FROM (SELECT false AS is_kept{selected} FROM {source} WHERE {is_there} {kept}
              ORDER BY {ordering}is_kept DESC LIMIT 1) extreme$sql$,
        'members', pieces.members, 'selected', pieces.selected, 'ordering', pieces.ordering, 'source', source.item,
        'is_there', scd2_engine.time_sql(job, scd2_engine.span(at, at + interval '1 us')),
        'kept', scd2_engine.only_if(kept IS NOT NULL, 'UNION ALL SELECT true' || pieces.literals))
    INTO rank, is_kept USING scd2_engine.micros(at);
END $$;

-- The rank that is kept, if it is that of an instant.
CREATE FUNCTION scd2_engine.top_at(job scd2_engine.job, at timestamp) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN scd2_engine.instant_of(job.state #> '{slices,top,at}') = at AND scd2_engine.has_own_places(job)
                THEN job.state #> '{slices,top}' END;
END $$;

-- The time of the newest row that has been merged from any source, by the texts of their slices.
CREATE FUNCTION scd2_engine.newest_merged(texts jsonb) RETURNS timestamp LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT max((scd2_engine.decode_slice(decode(right(value, 68), 'base64'))).last)
            FROM jsonb_each_text(texts) WHERE value <> '');
END $$;

-- From when on the source's rows are known to follow those of their bucket that have left.
CREATE FUNCTION scd2_engine.ordered_from(job scd2_engine.job) RETURNS timestamp LANGUAGE plpgsql STABLE AS $$
DECLARE
    newest timestamp := scd2_engine.newest_merged(job.state #> '{slices,days}');
    bucket record := scd2_engine.bucket(newest, job.time_type, job.grain);
    top    jsonb := scd2_engine.top_at(job, newest);
BEGIN
    IF NOT (job.plan).ranges @> newest THEN
        RETURN newest;
    ELSIF (job.source).partial <> '{}' AND bucket.starts < newest AND scd2_engine.exists_row(
        (job.source).item, scd2_engine.time_sql(job, scd2_engine.span(bucket.starts, newest))) THEN
        RETURN bucket.ends;
    ELSIF NOT job.options ?| '{order_by,sequence_by}' THEN
        RETURN newest;
    ELSIF top ? 'unknown' THEN
        RETURN bucket.ends;
    END IF;
    RETURN CASE WHEN top IS NOT NULL AND (scd2_engine.extreme_rank(job, newest, top, highest => false)).is_kept
                THEN newest ELSE bucket.ends END;
END $$;

-- The rank to keep after a run, which leaves those texts of slices.
CREATE FUNCTION scd2_engine.next_top_rank(job scd2_engine.job, texts jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    newest timestamp;
BEGIN
    IF job.strategy <> 'log' OR NOT job.options ?| '{order_by,sequence_by}' OR NOT scd2_engine.needs_folded_rows(job)
    THEN
        RETURN NULL;
    END IF;
    newest := scd2_engine.newest_merged(texts);
    IF newest IS NOT NULL AND scd2_engine.hides_values(job.target) THEN
        RETURN jsonb_build_object('at', scd2_engine.micros(newest), 'unknown', 1);
    ELSIF (job.plan).ranges @> newest AND (scd2_engine.top_at(job, newest) ? 'unknown') IS NOT TRUE THEN
        RETURN (scd2_engine.extreme_rank(job, newest, scd2_engine.top_at(job, newest), highest => true)).rank;
    END IF;
    RETURN scd2_engine.top_at(job, newest);
END $$;
