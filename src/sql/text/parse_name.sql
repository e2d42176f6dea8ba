-- The name that SQL reads in an item of a list.
CREATE FUNCTION scd2_engine.parse_name(item text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN item LIKE '"%"' THEN replace(substr(item, 2, length(item) - 2), '""', '"')
                ELSE lower(item COLLATE "C") END::name::text COLLATE "default"
$$;
