-- The inverse of ranges_of.
CREATE FUNCTION scd2_engine.ranges_json(ranges tsmultirange) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT to_jsonb(ARRAY(SELECT scd2_engine.micros(b) FROM unnest(ranges) r, unnest(ARRAY[lower(r), upper(r)]) b ORDER BY b))
$$;
