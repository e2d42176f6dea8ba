-- The views on a target that scd2 made: its timelines, and <target>_current, whose "line" is NULL. They are
-- known by their text, so that one which its owner has replaced is left alone.
CREATE FUNCTION scd2_engine.made_views(target regclass)
RETURNS TABLE (view regclass, line scd2_engine.timeline, may_remake boolean)
LANGUAGE plpgsql STABLE STRICT ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    FOR view IN
        SELECT DISTINCT v.oid
        FROM pg_depend d
        JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid)
        JOIN pg_class v ON v.oid = r.ev_class
        WHERE (d.refclassid, d.refobjid) = ('pg_class'::regclass, target) AND v.relkind = 'v' ORDER BY v.oid
    LOOP
        line := scd2_engine.read_timeline(view);
        CONTINUE WHEN NOT coalesce(target = ANY (line.histories), scd2_engine.is_current_view(view, target));
        may_remake := scd2_engine.may_remake(view, line);
        RETURN NEXT;
    END LOOP;
END $$;

-- Whether a view has the name or the comment that scd2.create_views gives, shows the columns that the target had then,
-- and picks its rows by nothing but the stored form.
CREATE FUNCTION scd2_engine.is_current_view(view regclass, target regclass) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns   text[] := scd2_engine.columns_of(target);
    roles     text[];
    tokens    text[];
    at_from   int;
    condition text;
BEGIN
    IF (scd2_engine.qualified_name(view) = scd2_engine.name_beside(target, '_current')
        OR obj_description(view, 'pg_class') LIKE 'the current versions in %') IS NOT TRUE THEN
        RETURN false;
    END IF;
    roles := ARRAY(SELECT r.value FROM scd2.targets t, jsonb_each_text(scd2_engine.roles_of(t.options)) r
                   WHERE t.target = is_current_view.target);
    tokens := scd2_engine.sql_tokens(pg_get_viewdef(view));
    at_from := array_position(tokens, 'FROM');
    -- A type's name may be a column's too, and the column that marked deletions may have lost its role.
    condition := regexp_replace(array_to_string(tokens[at_from + 2:], ' '), ':: [a-z ]+', '', 'g');
    IF regexp_count(condition, '[(] NOT ') = 1 THEN
        condition := regexp_replace(condition, ' AND [(] NOT ((?! AND | OR ).)*$', ' AND true ) ;');
    END IF;

    RETURN (condition ~ '^WHERE [(] .* AND .* [)] ;$' AND condition LIKE '% IS NULL %' AND condition LIKE '% >= ''%'
            AND condition NOT LIKE '% SELECT %'
            AND NOT EXISTS (SELECT FROM unnest(scd2_engine.sql_tokens(condition)) token, unnest(columns) name
                            WHERE scd2_engine.unqualified(token) = quote_ident(name) AND name <> ALL (roles))
            AND (SELECT bool_and((cardinality(c.expression), scd2_engine.unqualified(c.expression[1]))
                                 IS NOT DISTINCT FROM (1, quote_ident(columns[c.place])))
                 FROM scd2_engine.select_items(tokens[2:at_from - 1]) c)) IS TRUE;
END $$;

-- The caller needs the rights of the view's owner. If the owner lacks some of the caller's, the view must not be able
-- to run code that such a role wrote: checking its SQL calls the immutable functions in it, and reading a constant
-- checks its type's constraints. A subquery could reach any code.
CREATE FUNCTION scd2_engine.may_remake(view regclass, line scd2_engine.timeline) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    class pg_class := (SELECT c FROM pg_class c WHERE c.oid = view);
BEGIN
    IF NOT pg_has_role(class.relowner, 'USAGE') OR pg_is_other_temp_schema(class.relnamespace) THEN
        RETURN false;
    ELSIF pg_has_role(class.relowner, current_user, 'USAGE') THEN
        RETURN true;
    END IF;
    RETURN NOT scd2_engine.sql_tokens(scd2_engine.expressions_of(line)) && '{SELECT,VALUES}'::text[] AND NOT EXISTS (
        SELECT FROM pg_rewrite r
        JOIN pg_depend d ON (d.classid, d.objid) = (r.tableoid, r.oid)
        LEFT JOIN pg_attribute a
            ON ('pg_class'::regclass, a.attrelid, a.attnum) = (d.refclassid, d.refobjid, d.refobjsubid)
        LEFT JOIN pg_type t ON t.oid = CASE d.refclassid WHEN t.tableoid THEN d.refobjid ELSE a.atttypid END
        LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (d.refclassid, d.refobjid)
        LEFT JOIN pg_operator o ON (o.tableoid, o.oid) = (d.refclassid, d.refobjid)
        WHERE r.ev_class = view
          AND NOT pg_has_role(coalesce(t.typowner, p.proowner, o.oprowner), current_user, 'USAGE'));
END $$;

-- All the SQL in a timeline that its author wrote.
CREATE FUNCTION scd2_engine.expressions_of(line scd2_engine.timeline) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_to_string(line.expressions || ARRAY(SELECT j.value FROM jsonb_each_text(line.join_on) j), ' , ')
$$;

-- The functions <target>_as_of that scd2.create_views made, with the type of each one's argument.
CREATE FUNCTION scd2_engine.made_functions(target regclass)
RETURNS TABLE (routine regprocedure, type regtype)
LANGUAGE sql STABLE STRICT ROWS 4 SET search_path = pg_catalog, pg_temp AS $$
    SELECT p.oid, p.proargtypes[0]
    FROM pg_class c
    JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_type'::regclass, c.reltype)
    JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid)
    WHERE c.oid = target AND p.prorettype = c.reltype AND p.pronargs = 1 AND p.pronargdefaults = 0
      AND p.proargtypes[0] = ANY ('{timestamptz,timestamp,date,text}'::regtype[])
      AND ((p.pronamespace, p.proname::text) = (c.relnamespace, c.relname || '_as_of')
           OR obj_description(p.oid, 'pg_proc') LIKE 'the versions in % that are valid at an instant')
      AND p.prosrc LIKE 'SELECT * FROM % WHERE % OPERATOR(pg_catalog.<=) % AND (%'
      AND p.prosrc ~ '( AND NOT [(]((?! AND | OR ).)*[)]| AND true|::boolean IS NOT TRUE)$'
    ORDER BY p.oid
$$;

-- The views, materialized or not, that use a column.
CREATE FUNCTION scd2_engine.views_using(target regclass, name text) RETURNS SETOF regclass
LANGUAGE sql STABLE STRICT ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
    SELECT DISTINCT r.ev_class
    FROM pg_attribute a
    JOIN pg_depend d ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
    JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid)
    WHERE a.attrelid = target AND a.attname = name
$$;

-- The views that use a column and that scd2 cannot make again, as a list, or NULL. With no search_path of its own, it
-- names them as the definition's author would.
CREATE FUNCTION scd2_engine.views_in_the_way(target regclass, name text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT pg_catalog.string_agg(v::pg_catalog.text, ', ' ORDER BY v::pg_catalog.text)
            FROM (SELECT * FROM scd2_engine.views_using(target, name)
                  EXCEPT SELECT m.view FROM scd2_engine.made_views(target) m WHERE m.may_remake) others (v));
END $$;
