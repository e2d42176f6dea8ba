-- A reader locks a view and then its table. A call that will replace views must lock in that order too, or the two
-- would deadlock. LOCK would also take the other histories of a timeline.
CREATE FUNCTION scd2_engine.lock_views(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command text;
BEGIN
    FOR command IN SELECT format('ALTER VIEW %s OWNER TO %s', m.view, c.relowner::regrole)
                   FROM scd2_engine.made_views(target) m JOIN pg_class c ON c.oid = m.view
                   WHERE m.may_remake ORDER BY c.oid
    LOOP
        EXECUTE command;
    END LOOP;
END $$;

-- Adds and widens a target's columns. PostgreSQL changes no type under a view, so those that scd2 made let go of the
-- table for a moment, and then get their text back. The caller has refused any others (views_in_the_way), and calls
-- scd2_engine.follow_target once the definition is saved.
CREATE FUNCTION scd2_engine.alter_target(target regclass, clauses text, path text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    widened pg_attribute[] := ARRAY(SELECT a FROM pg_attribute a WHERE a.attrelid = target
                                    AND strpos(clauses, format('ALTER %I TYPE ', a.attname)) > 0);
    views   regclass[];
    queries text[];
    paths   text[];
BEGIN
    -- A load that holds linked facts must be able to read the target, until it ends.
    PERFORM scd2_engine.lock_links(target), scd2_engine.lock_views(target);
    SELECT array_agg(m.view), array_agg(pg_get_viewdef(m.view)), array_agg(scd2_engine.view_path(m.view))
    INTO views, queries, paths
    FROM scd2_engine.made_views(target) m
    WHERE m.may_remake AND m.view IN (SELECT scd2_engine.views_using(target, a.attname) FROM unnest(widened) a);

    PERFORM scd2_engine.put_view(v, scd2_engine.empty_view_sql(v), 'pg_catalog, pg_temp') FROM unnest(views) v;
    PERFORM scd2_engine.execute_under(path, format('ALTER TABLE %s %s', target, clauses));
    PERFORM scd2_engine.put_view(v.view, v.query, v.path) FROM unnest(views, queries, paths) v (view, query, path);
    PERFORM scd2_engine.refuse_narrow_casts(a) FROM unnest(widened) a;
END $$;

-- A query that has a view's columns, and depends on no table.
CREATE FUNCTION scd2_engine.empty_view_sql(view regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'SELECT ' || string_agg(format('NULL::%s%s AS %I', format_type(a.atttypid, a.atttypmod),
                                          ' COLLATE ' || nullif(a.attcollation, 0)::regcollation, a.attname),
                                   ', ' ORDER BY a.attnum)
    FROM pg_attribute a WHERE a.attrelid = view
$$;

-- A view's text spells out the casts that the parser added, such as that of an integer to bigint in coalesce(). Once
-- the column is a numeric, that cast would round. "was" is the column before it was widened.
CREATE FUNCTION scd2_engine.refuse_narrow_casts(was pg_attribute) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('dependent_objects_still_exist',
        format('cannot widen column "%s" of target "%s" to %s, because view %s casts it to %s', a.attname, t.relname,
               format_type(a.atttypid, a.atttypmod), m.view, c.casttarget::regtype),
        'Drop the view, merge, and create it again.')
    FROM pg_attribute a
    JOIN pg_class t ON t.oid = a.attrelid
    JOIN pg_cast c ON (c.castsource, c.castcontext) = (was.atttypid, 'i') AND c.casttarget <> a.atttypid,
    scd2_engine.made_views(was.attrelid) m, unnest((m.line).histories) WITH ORDINALITY h (history, place)
    WHERE (a.attrelid, a.attnum) = (was.attrelid, was.attnum) AND h.history = a.attrelid
      AND strpos(scd2_engine.expressions_of(m.line),
                 format('( "history %s".%I ) :: %s', h.place, a.attname, c.casttarget::regtype)) > 0
      AND NOT EXISTS (SELECT FROM pg_cast n WHERE (n.castsource, n.casttarget, n.castcontext)
                                                  = (a.atttypid, c.casttarget, 'i'));
END $$;
