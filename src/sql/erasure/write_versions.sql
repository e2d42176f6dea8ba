-- Runs the statement by which an undo, an erasure or an expiry writes a target, as its owner, and returns its value.
-- Linked facts follow. It is refused if a foreign key takes other rows along.
--
--   keys        a query, valid before the write, for the keys that it writes; NULL if it may write any
--   leaving     picks the versions that it deletes, and is NULL if it only updates; see watch_cascades
--   statement   ends in an aggregate query over what it wrote
CREATE FUNCTION scd2_engine.write_versions(target regclass, keys text, leaving text, statement text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    follow text := scd2_engine.follow_clause(target, keys);
    counts jsonb := scd2_engine.watch_cascades(target, leaving);
    result text := scd2_engine.as_owner(target, statement || follow);
BEGIN
    PERFORM scd2_engine.refuse_cascaded(target, counts);
    RETURN result;
END $$;

-- A query for the keys of a target's rows that meet a condition.
CREATE FUNCTION scd2_engine.picked_keys_sql(target regclass, condition text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format('SELECT %s FROM %s WHERE %s', scd2_engine.name_list((scd2.stored_form(target)).key),
                  scd2_engine.qualified_name(target), condition);
END $$;
