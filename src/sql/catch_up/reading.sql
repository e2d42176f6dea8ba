-- The checks in this folder that read the source are given a "reading", in which either edition says how to:
--
--   source          a FROM item for all its parts
--   at, exact_at    SQL for a row's time, in the type of valid_from and in its own
--   is_deletion, is_merged, is_picked
--                   conditions: it meets deleted_when, lies in the run's ranges, and meets key_filter
--   stored, tracked, updated, overwritten, partial
--                   names of columns
--   ranks           items for ORDER BY that put the winner of an instant last
--
-- They run under the run's snapshot and its search_path. Their sets of time are on the clock of valid_from.

-- The columns of one of a reading's lists that the target has, with their types there.
CREATE FUNCTION scd2_engine.listed_columns(target regclass, list jsonb) RETURNS TABLE (name text, type text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = target AND list ? attname ORDER BY attnum
$$;

-- A pattern for each of some columns, with its number for %1$s and its name for %2$I.
CREATE FUNCTION scd2_engine.each_column_sql(names text[], pattern text) RETURNS text STABLE
RETURN (SELECT string_agg(format(pattern, n, name), ', ' ORDER BY n) FROM unnest(names) WITH ORDINALITY c (name, n));
