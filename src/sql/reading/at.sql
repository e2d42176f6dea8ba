-- The functions <target>_at, one for each type of instant.

-- The body of one. The key's values come first among its arguments.
CREATE FUNCTION scd2_engine.at_sql(target regclass, type regtype) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.version_at_sql(target, scd2_engine.qualified_name(target), array_agg('$' || n ORDER BY n),
                                      scd2_engine.argument_on_clock(target, '$' || max(n) + 1, type))
    FROM generate_subscripts((scd2.stored_form(target)).key, 1) n
$$;

-- Those that scd2.create_views made, known by their text, with the type of each one's instant.
CREATE FUNCTION scd2_engine.made_at_functions(target regclass)
RETURNS TABLE (routine regprocedure, type regtype)
LANGUAGE sql STABLE STRICT ROWS 4 SET search_path = pg_catalog, pg_temp AS $$
    SELECT p.oid, p.proargtypes[p.pronargs - 1]
    FROM pg_class c
    JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_type'::regclass, c.reltype)
    JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid)
    WHERE c.oid = target AND p.prorettype = c.reltype AND p.pronargs > 1 AND p.pronargdefaults = 0
      AND p.proargtypes[p.pronargs - 1] = ANY ('{timestamptz,timestamp,date,text}'::regtype[])
      AND ((p.pronamespace, p.proname::text) = (c.relnamespace, c.relname || '_at')
           OR obj_description(p.oid, 'pg_proc') LIKE 'the version in % that a key has at an instant')
      AND p.prosrc LIKE E'SELECT * FROM (\n%FETCH FIRST ROW WITH TIES)\n) source\nWHERE (%)\nLIMIT 1'
      -- The test for the version's end has no AND, so one that has is the owner's.
      AND split_part(p.prosrc, E'\n) source\n', -1) NOT LIKE '% AND %'
    ORDER BY p.oid
$$;

-- Creates one under a qualified name.
CREATE FUNCTION scd2_engine.put_at(target regclass, name text, type regtype) RETURNS regprocedure
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    routine text := scd2_engine.at_signature(target, name, type);
BEGIN
    -- The planner inlines only a plain SQL function that is not strict and has no SET clause.
    EXECUTE format('CREATE FUNCTION %s RETURNS SETOF %s LANGUAGE sql STABLE ROWS 1 PARALLEL %s AS %L',
                   routine, scd2_engine.qualified_name(target),
                   CASE type WHEN 'text'::regtype THEN 'UNSAFE' ELSE 'SAFE' END, scd2_engine.at_sql(target, type));
    EXECUTE format('COMMENT ON FUNCTION %s IS %L', routine,
                   format('the version in %s that a key has at an instant', target));
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', routine,
                   (SELECT c.relowner::regrole FROM pg_class c WHERE c.oid = target));
    RETURN routine::regprocedure;
END $$;

-- The name with the types of the arguments that it takes for today's key.
CREATE FUNCTION scd2_engine.at_signature(target regclass, name text, type regtype) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s(%s)', name, array_to_string(scd2_engine.sought_types(target) || type, ', '))
$$;

-- The part of scd2.create_views that makes them. Returns those that are new. A function of that name which scd2 did not
-- make must go on working, and an overload could take its calls.
CREATE FUNCTION scd2_engine.create_at(target regclass) RETURNS regprocedure[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    class pg_class := (SELECT c FROM pg_class c WHERE c.oid = target);
    name  text := scd2_engine.name_beside(target, '_at');
    named oid[] := ARRAY(SELECT p.oid FROM pg_proc p
                         WHERE (p.pronamespace, p.proname) = (class.relnamespace, (class.relname || '_at')::name));
    had   regtype[] := ARRAY(SELECT m.type FROM scd2_engine.made_at_functions(target) m WHERE m.routine = ANY (named));
BEGIN
    IF NOT named <@ ARRAY(SELECT p.oid FROM scd2_engine.made_at_functions(target) m JOIN pg_proc p ON p.oid = m.routine
                          WHERE pg_has_role(class.relowner, p.proowner, 'USAGE')) THEN
        RAISE WARNING 'function % was not made, because another has that name', name
            USING HINT = 'Drop or rename that one, and call scd2.create_views again.';
        RETURN '{}'::regprocedure[];
    END IF;
    PERFORM scd2_engine.remake_at(target, m.routine, m.type, may_rekey => false)
    FROM scd2_engine.made_at_functions(target) m WHERE m.routine = ANY (named);
    RETURN ARRAY(SELECT scd2_engine.put_at(target, name, t)
                 FROM unnest('{timestamptz,timestamp,date,text}'::regtype[]) t WHERE t <> ALL (had));
END $$;

-- Makes one again. It stays the same object unless the key's types have changed, or its columns, which "may_rekey"
-- tells from a rename. A view that calls it would then seek the wrong values, and so is in the way.
CREATE FUNCTION scd2_engine.remake_at(target regclass, routine regprocedure, type regtype, may_rekey boolean)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was     pg_proc := (SELECT p FROM pg_proc p WHERE p.oid = routine);
    name    text := format('%s.%I', was.pronamespace::regnamespace, was.proname);
    body    text := scd2_engine.at_sql(target, type);
    -- The first probe's condition on the key has this line of the body to itself.
    rekeyed boolean := may_rekey AND split_part(body, E'\n', 3) <> split_part(was.prosrc, E'\n', 3);
    holders text;
BEGIN
    IF NOT rekeyed AND routine = to_regprocedure(scd2_engine.at_signature(target, name, type)) THEN
        PERFORM scd2_engine.remake_function(routine, body);
        RETURN;
    END IF;

    SELECT string_agg(DISTINCT coalesce(pg_describe_object('pg_class'::regclass, r.ev_class, 0),
                                        pg_describe_object(d.classid, d.objid, 0)), ', ') INTO holders
    FROM pg_depend d LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid)
    WHERE (d.refclassid, d.refobjid) = ('pg_proc'::regclass, was.oid);
    PERFORM scd2_engine.fail('dependent_objects_still_exist',
        format('cannot change the arguments of function %s, because of %s', routine, holders),
        'Drop what is named, call again, and then put it back.',
        'The function takes the key of its target, which changes.')
    WHERE holders IS NOT NULL;
    PERFORM scd2_engine.recreate_at(target, was, name, type);
END $$;

-- Drops one and creates it for today's key, with the owner, the privileges and the comment that it had.
CREATE FUNCTION scd2_engine.recreate_at(target regclass, was pg_proc, name text, type regtype) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    comment text := obj_description(was.oid, 'pg_proc');
    routine regprocedure;
    command text;
BEGIN
    EXECUTE format('DROP FUNCTION %s', was.oid::regprocedure);
    routine := scd2_engine.put_at(target, name, type);
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', routine, was.proowner::regrole);
    EXECUTE format('COMMENT ON FUNCTION %s IS %L', routine, comment);
    FOR command IN
        SELECT format(CASE WHEN l.step = 1 THEN 'REVOKE ALL ON FUNCTION %s FROM %s'
                           WHEN g.is_grantable THEN 'GRANT ALL ON FUNCTION %s TO %s WITH GRANT OPTION'
                           ELSE 'GRANT ALL ON FUNCTION %s TO %s' END,
                      routine, CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END)
        FROM pg_proc p, LATERAL (VALUES (1, p.proacl), (2, was.proacl)) l (step, acl),
             aclexplode(coalesce(l.acl, acldefault('f', p.proowner))) g
        WHERE p.oid = routine ORDER BY l.step
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
