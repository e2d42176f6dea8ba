-- Tells a day that was emptied and filled with other rows from one that was corrected or has grown.
--
-- A row's place is its key, its time and its rank: a correction keeps that, and any other row has another. With as many
-- rows as before, the sum of their places tells. With more, no sum can. So four rows stand witness for the others:
-- each the lowest in some order of the hashes of their places.

-- The columns that, with its time, are a row's place.
CREATE FUNCTION scd2_engine.place_fields(job scd2_engine.job) RETURNS scd2_engine.field[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    source scd2_engine.source := job.source;
    names  text[] := job.key || source.sequence || source.order_by;
BEGIN
    RETURN ARRAY(SELECT f FROM unnest(source.fields) f WHERE f.name = ANY (names)
                 ORDER BY array_position(names, f.name));
END $$;

-- SQL for the hash of a row's place, of 40 bits.
CREATE FUNCTION scd2_engine.place_hash_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format($sql$(hashfloat8extended(date_part('epoch', %s), %s) & 1099511627775)$sql$,
                          (job.mapping).event_time,
                          string_agg(scd2_engine.value_hash_sql(f.name, 'source.' || quote_ident(f.name), f.base),
                                     ' # '))
            FROM unnest(scd2_engine.place_fields(job)) f);
END $$;

-- The hashes of the places of a day's witnesses. Each order flips other high bits of a hash.
CREATE FUNCTION scd2_engine.witnesses_of(lowest bigint[]) RETURNS bigint[] IMMUTABLE
RETURN ARRAY[lowest[1], lowest[2] # (1::bigint << 38), lowest[3] # (2::bigint << 38), lowest[4] # (3::bigint << 38)];

-- What those hashes depend on. Under other names or types, every row would seem to be gone.
CREATE FUNCTION scd2_engine.places_signature(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT job.time_type || string_agg(format(', %s %s', f.name, format_type(f.type, f.typmod)), '')
            FROM unnest(scd2_engine.place_fields(job)) f);
END $$;

-- Whether the stored hashes of places say anything.
CREATE FUNCTION scd2_engine.has_own_places(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.has_own_hash(job)
       AND job.state #>> '{slices,placed_by}' IS NOT DISTINCT FROM scd2_engine.places_signature(job);
END $$;

-- Whether a day has fewer rows than were merged, or a shorter time. It has not if it had each of its present rows
-- several times, and no other.
CREATE FUNCTION scd2_engine.has_shrunk(old scd2_engine.slice, new scd2_engine.slice) RETURNS boolean IMMUTABLE
RETURN (old).first IS NOT NULL
   AND ((new).first <= (old).first AND (new).last >= (old).last
        AND ((new).rows >= (old).most
             OR (old).most = (old).rows AND (old).rows % (new).rows = 0
                AND (new).sum::numeric * ((old).rows / (new).rows) % 281474976710656 = (old).sum)) IS NOT TRUE;

-- Whether it has lost rows, though as many others have come.
CREATE FUNCTION scd2_engine.is_refilled(old scd2_engine.slice, new scd2_engine.slice, has_witness boolean)
RETURNS boolean IMMUTABLE
RETURN ((old).lowest[1] <> 0 AND NOT has_witness AND ((new).rows <> (old).rows OR (new).sum <> (old).sum)
        OR (old).places <> 0 AND (new).rows = (old).most AND (new).places <> (old).places) IS TRUE;
