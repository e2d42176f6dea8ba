-- The policies that decide which rows of a table a role reads, if row security applies to it.
CREATE FUNCTION scd2_engine.policies_for(relation oid, reader oid)
RETURNS TABLE (policy oid, is_permissive boolean, condition text)
LANGUAGE plpgsql STABLE STRICT ROWS 2
-- A condition must be printed in the same way in every session.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres'
SET extra_float_digits = 1 SET bytea_output = 'hex' SET lc_monetary = 'C' SET standard_conforming_strings = on
SET quote_all_identifiers = off AS $$
BEGIN
    RETURN QUERY
    SELECT p.oid, p.polpermissive, pg_get_expr(p.polqual, p.polrelid)
    FROM pg_policy p
    WHERE p.polrelid = relation AND p.polcmd IN ('*', 'r') AND p.polqual IS NOT NULL
      AND EXISTS (SELECT FROM unnest(p.polroles) r WHERE r = 0 OR pg_has_role(reader, r, 'USAGE'));
END $$;
