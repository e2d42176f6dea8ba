-- The inverse of ranges_of.
CREATE FUNCTION scd2_engine.ranges_json(ranges tsmultirange) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT to_jsonb(ARRAY(SELECT scd2_engine.micros(b) FROM unnest(ranges) r, unnest(ARRAY[lower(r), upper(r)]) b ORDER BY b)));
END $$;
