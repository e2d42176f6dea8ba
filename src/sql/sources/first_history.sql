-- The history that a timeline begins with. scd2.create_timeline lists the histories in the view's comment, as they
-- were written. The first is the one relation of that name which the view uses. NULL for any other view, and if that
-- leaves a doubt.
CREATE FUNCTION scd2_engine.first_history(timeline oid) RETURNS regclass
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT min(c.oid)
    FROM parse_ident(substring(obj_description(timeline, 'pg_class') FROM '^the timeline of (.+)'), false) parts,
         scd2_engine.objects_used('pg_class'::regclass, timeline) used
    JOIN pg_class c ON (c.tableoid, c.oid) = (used.class, used.object)
    WHERE c.relname = parts[cardinality(parts)]::name
      AND (c.relnamespace <> to_regnamespace(quote_ident(parts[cardinality(parts) - 1]))) IS NOT TRUE
    HAVING count(*) = 1
$$;
