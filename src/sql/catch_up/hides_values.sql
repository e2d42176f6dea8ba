-- Whether a role may see a target's state without seeing all its values.
CREATE FUNCTION scd2_engine.hides_values(target regclass) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT relrowsecurity FROM pg_class WHERE oid = target)
        OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = target AND cardinality(attacl) > 0);
END $$;
