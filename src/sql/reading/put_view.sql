-- Gives a view a new query. It stays the same object if it only gains columns, so nothing on top of it notices.
CREATE FUNCTION scd2_engine.put_view(view regclass, query text, path text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    creation text := format(
        'CREATE OR REPLACE VIEW %s %s AS %s', scd2_engine.qualified_name(view),
        (SELECT 'WITH (' || string_agg(format('%I = %L', o.option_name, o.option_value), ', ') || ')'
         FROM pg_class c, pg_options_to_table(c.reloptions) o WHERE c.oid = view),
        query);
BEGIN
    PERFORM scd2_engine.execute_under(path, creation);
EXCEPTION WHEN invalid_table_definition THEN
    PERFORM scd2_engine.recreate_view(view, creation, path);
END $$;

-- The path under which a view's text means what the view does. The server qualifies every name, except the operator
-- behind CASE, NULLIF and IS DISTINCT FROM. A role with fewer rights than the caller does not get to choose the path.
CREATE FUNCTION scd2_engine.view_path(view regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(', ', 'pg_catalog', string_agg(DISTINCT o.oprnamespace::regnamespace::text, ', '), 'pg_temp')
    FROM pg_class v
    JOIN pg_rewrite r ON r.ev_class = v.oid
    JOIN pg_depend d ON (d.classid, d.objid) = (r.tableoid, r.oid)
    JOIN pg_operator o ON (o.tableoid, o.oid) = (d.refclassid, d.refobjid)
    WHERE v.oid = view AND pg_has_role(v.relowner, current_user, 'USAGE')
      AND pg_get_viewdef(view) ~ 'NULLIF[(]|IS DISTINCT FROM|CASE [^ ]'
$$;

-- Drops a view and creates it again, with the owner, the privileges and the comments that it had.
CREATE FUNCTION scd2_engine.recreate_view(view regclass, creation text, path text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    class    pg_class := (SELECT c FROM pg_class c WHERE c.oid = view);
    name     text := scd2_engine.qualified_name(view);
    holders  text := scd2_engine.held_by(view);
    columns  text[];  -- with the next, the commands that restore the view, and the column that each needs
    commands text[];
    command  text;
BEGIN
    PERFORM scd2_engine.fail('dependent_objects_still_exist',
        format('cannot change the columns of view %s, because of %s', name, holders),
        'Drop or revoke what is named, call again, and then put it back.',
        'The view follows its target, and must be dropped for that.')
    WHERE holders IS NOT NULL;

    WITH parts (attname, attnum, acl) AS (
        SELECT NULL, 0, coalesce(class.relacl, acldefault('r', class.relowner))
        UNION ALL
        SELECT a.attname::text, a.attnum, a.attacl FROM pg_attribute a WHERE a.attrelid = view)
    SELECT array_agg(s.attname), array_agg(s.command) INTO columns, commands
    FROM (SELECT p.attname, format('GRANT %s %s ON %s TO %s %s', g.privilege_type, '(' || quote_ident(p.attname) || ')',
                                   name, CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END,
                                   CASE WHEN g.is_grantable THEN 'WITH GRANT OPTION' END)
          FROM parts p, aclexplode(p.acl) g
          UNION ALL
          SELECT p.attname, format('COMMENT ON %s IS %L', coalesce(
                     'COLUMN ' || name || '.' || quote_ident(p.attname), 'VIEW ' || name), d.description)
          FROM parts p
          JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = ('pg_class'::regclass, view, p.attnum)
         ) s (attname, command);

    EXECUTE format('DROP VIEW %s', name);
    PERFORM scd2_engine.execute_under(path, creation);
    EXECUTE format('ALTER VIEW %s OWNER TO %s', name, class.relowner::regrole);
    -- Default privileges have applied to the new view, though they may have been revoked from the old.
    EXECUTE format('REVOKE ALL ON %s FROM PUBLIC%s', name, (
        SELECT string_agg(DISTINCT ', ' || g.grantee::regrole::text, '')
        FROM pg_class c, aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) g
        WHERE c.oid = name::regclass AND g.grantee <> 0));
    FOR command IN SELECT s.command FROM unnest(columns, commands) s (attname, command)
                   WHERE s.attname IS NULL OR s.attname = ANY (scd2_engine.columns_of(name::regclass))
    LOOP
        EXECUTE command;
    END LOOP;
END $$;

-- What a view could not be dropped with, or would lose, as a list, or NULL. A privilege that another role passed on
-- would come back as the owner's grant, which that role could not revoke.
CREATE FUNCTION scd2_engine.held_by(view regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(DISTINCT holder, ', ')
    FROM pg_class v JOIN pg_type t ON t.oid = v.reltype,
    LATERAL (SELECT CASE r.rulename WHEN '_RETURN' THEN pg_describe_object(v.tableoid, r.ev_class, 0)
                                    ELSE pg_describe_object(d.classid, d.objid, d.objsubid) END
             FROM pg_depend d LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid)
             WHERE (d.refclassid, d.refobjid) IN ((v.tableoid, v.oid), (t.tableoid, t.oid), (t.tableoid, t.typarray))
               AND d.deptype <> 'i' AND (r.ev_class, r.rulename) IS DISTINCT FROM (v.oid, '_RETURN')
             UNION ALL
             SELECT format('a privilege that role %s passed on', g.grantor::regrole)
             FROM (SELECT v.relacl UNION ALL SELECT a.attacl FROM pg_attribute a WHERE a.attrelid = v.oid) l (acl),
                  aclexplode(l.acl) g
             WHERE g.grantor <> v.relowner) holders (holder)
    WHERE v.oid = view
$$;

-- Renames those of a view's columns whose name differs between two lists.
CREATE FUNCTION scd2_engine.rename_view_columns(view regclass, old_names text[], new_names text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    change record;
BEGIN
    FOR change IN SELECT * FROM unnest(old_names, new_names) c (old_name, new_name) WHERE old_name <> new_name LOOP
        EXECUTE format('ALTER VIEW %s RENAME %I TO %I', view, change.old_name, change.new_name);
    END LOOP;
END $$;
