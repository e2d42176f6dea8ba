-- An erasure's condition, for a row that is not the target's. "template" gives a column of the key from that other
-- row, as for scd2_engine.key_sql.
CREATE FUNCTION scd2_engine.picks_sql(target regclass, template text, condition text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('EXISTS (SELECT FROM (SELECT %s) %I WHERE %s)',
                  scd2_engine.key_sql(target, template), scd2_engine.table_name(target), condition)
$$;
