-- The state's member "slices", in the form that src/slices/slice_list.c describes:
--
--   {"hash": "p1", "unfollowed": 1, "trimmed_before": instant, "assumed": {"source": instant},
--    "placed_by": "columns and types", "top": {"at": instant, "1": "value"},
--    "days": {"source": "base64 of 51 bytes a day"}}

-- The name of this edition's row hash. Sums that another made say nothing.
CREATE FUNCTION scd2_engine.hash_name() RETURNS text IMMUTABLE RETURN 'p1';

-- Whether the stored sums are of that hash.
CREATE FUNCTION scd2_engine.has_own_hash(job scd2_engine.job) RETURNS boolean IMMUTABLE
RETURN job.state #>> '{slices,hash}' IS NOT DISTINCT FROM scd2_engine.hash_name();

-- The number in some bytes, the highest first. Only one of eight bytes can be negative.
CREATE FUNCTION scd2_engine.number_at(bytes bytea, start int, size int) RETURNS bigint STABLE
RETURN ('x' || lpad(encode(substr(bytes, start, size), 'hex'), 16, '0'))::bit(64)::bigint;

-- The inverse of number_at.
CREATE FUNCTION scd2_engine.number_bytes(number bigint, size int) RETURNS bytea IMMUTABLE
RETURN substr(int8send(number), 9 - size);

-- A slice from its bytes.
CREATE FUNCTION scd2_engine.decode_slice(bytes bytea, OUT slice scd2_engine.slice) LANGUAGE plpgsql STABLE AS $$
DECLARE
    span bigint := scd2_engine.number_at(bytes, 9, 5);
BEGIN
    slice.first := scd2_engine.instant_of(to_jsonb(scd2_engine.number_at(bytes, 1, 8)));
    slice.last := slice.first + span % (1::bigint << 38) * interval '1 us';
    slice.rows := scd2_engine.number_at(bytes, 14, 4);
    slice.most := scd2_engine.number_at(bytes, 18, 4);
    slice.sum := scd2_engine.number_at(bytes, 22, 6);
    slice.places := scd2_engine.number_at(bytes, 28, 4);
    slice.lowest := ARRAY[scd2_engine.number_at(bytes, 32, 5), scd2_engine.number_at(bytes, 37, 5),
                          scd2_engine.number_at(bytes, 42, 5), scd2_engine.number_at(bytes, 47, 5)];
    slice.is_stale := (span >> 39) & 1 = 1;
    slice.is_mixed := (span >> 38) & 1 = 1;
END $$;

-- The bytes of a slice. A count that does not fit only makes its day look changed.
CREATE FUNCTION scd2_engine.encode_slice(slice scd2_engine.slice) RETURNS bytea LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    first bigint := scd2_engine.micros(slice.first);
    flags bigint := 2 * slice.is_stale::int + slice.is_mixed::int;
BEGIN
    RETURN int8send(first)
        || scd2_engine.number_bytes(scd2_engine.micros(slice.last) - first + (flags << 38), 5)
        || scd2_engine.number_bytes(least(slice.rows, 4294967295), 4)
        || scd2_engine.number_bytes(least(slice.most, 4294967295), 4)
        || scd2_engine.number_bytes(slice.sum, 6)
        || scd2_engine.number_bytes(slice.places, 4)
        || scd2_engine.number_bytes(slice.lowest[1], 5) || scd2_engine.number_bytes(slice.lowest[2], 5)
        || scd2_engine.number_bytes(slice.lowest[3], 5) || scd2_engine.number_bytes(slice.lowest[4], 5);
END $$;

-- The bytes of each of a source's slices, and whether it lies in some whole days.
CREATE FUNCTION scd2_engine.stored_slices(job scd2_engine.job, part int, days tsmultirange)
RETURNS TABLE (bytes bytea, is_within boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    stored text := job.state #>> ARRAY['slices', 'days', (job.source).labels[part]];
    starts bigint := scd2_engine.micros(lower(days));
    ends   bigint := scd2_engine.micros(upper(days));
    whole  bytea;
BEGIN
    IF length(stored) % 68 <> 0 OR stored COLLATE "C" ~ '[^A-Za-z0-9+/]' THEN
        PERFORM scd2_engine.fail('data_corrupted', 'the record of the days that were merged is damaged',
            'Call scd2.forget, and then scd2.define again.');
    END IF;
    whole := decode(stored, 'base64');
    RETURN QUERY SELECT substr(whole, i, 51), (scd2_engine.number_at(whole, i, 8) BETWEEN starts AND ends - 1) IS TRUE
                 FROM generate_series(1, length(whole), 51) i;
END $$;

-- A source's text, with other slices in some whole days.
CREATE FUNCTION scd2_engine.slices_text(job scd2_engine.job, part int, days tsmultirange, slices bytea[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(string_agg(encode(bytes, 'base64'), '' ORDER BY scd2_engine.number_at(bytes, 1, 8)), '')
            FROM (SELECT s.bytes FROM scd2_engine.stored_slices(job, part, days) s WHERE NOT s.is_within
                  UNION ALL
                  SELECT unnest(slices)) kept (bytes));
END $$;

-- The member for a target that has none. One that was updated or adopted has only marks, and is taken at their word.
CREATE FUNCTION scd2_engine.first_slices(job scd2_engine.job) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    assumed jsonb;
BEGIN
    SELECT jsonb_object_agg(m.key, scd2_engine.micros(b.starts)) INTO assumed
    FROM jsonb_each(job.state -> 'marks') m,
         scd2_engine.instant_of(m.value -> 'at') mark,
         scd2_engine.bucket(scd2_engine.to_clock(mark - interval '1 day', job.time_type), job.time_type, job.grain) b
    WHERE isfinite(mark);
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'hash', CASE WHEN assumed IS NOT NULL THEN scd2_engine.hash_name() END,
        'unfollowed', CASE WHEN NOT job.is_empty THEN 1 END,
        'assumed', assumed));
END $$;
