-- Whether some policies show every row that others do. Compares two elements of row_security_of for one table. A row
-- is shown if any permissive policy and all restrictive ones let it pass. Conditions are known only by their text,
-- and may mean something else for another role.
CREATE FUNCTION scd2_engine.shows_no_less(these jsonb, those jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT these -> 'table' = those -> 'table' AND these -> 'role' = those -> 'role'
       AND (these -> 'permissive' ? 'true' OR (these -> 'permissive') @> (those -> 'permissive'))
       AND (these -> 'restrictive') <@ (those -> 'restrictive')
$$;
