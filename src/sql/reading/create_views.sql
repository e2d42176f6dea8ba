-- Creates or replaces the view <target>_current and the function <target>_as_of, for the target's owner.
CREATE FUNCTION scd2.create_views(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form       record;
    class      pg_class;
    view_name  text;
    as_of_name text;
    types      text[] := ARRAY['timestamptz'];
    type       text;
    instant    text;
    in_the_way text;
    is_new     boolean;
    new_types  text[];
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'target is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of a history table.';
    END IF;
    form := scd2.stored_form(target);
    SELECT * INTO class FROM pg_class c WHERE c.oid = target;
    -- A member who does not inherit the owner's rights must become the owner. Others are refused there.
    IF NOT pg_has_role(class.relowner, 'USAGE') THEN
        PERFORM scd2_engine.as_owner(target, format('SELECT scd2.create_views(%L)', target::oid));
        RETURN;
    END IF;
    IF octet_length(class.relname || '_current') > current_setting('max_identifier_length')::int THEN
        RAISE EXCEPTION 'the name "%_current" is too long', class.relname
            USING ERRCODE = 'name_too_long', HINT = 'Give the target a shorter name.';
    END IF;

    -- Without these, a value that has no zone would be read in the session's. A bare string picks text.
    IF form.time_type <> 'timestamptz'::regtype THEN
        types := types || '{timestamp,date,text}';
    END IF;

    view_name := format('%s.%I', class.relnamespace::regnamespace, class.relname || '_current');
    as_of_name := format('%s.%I', class.relnamespace::regnamespace, class.relname || '_as_of');
    -- A superuser could replace a third role's object, and would then hand it to the target's owner.
    SELECT o.name INTO in_the_way
    FROM (SELECT view_name, c.relowner FROM pg_class c WHERE c.oid = to_regclass(view_name)
          UNION ALL
          SELECT as_of_name, p.proowner FROM unnest(types) t
          JOIN pg_proc p ON p.oid = to_regprocedure(format('%s(%s)', as_of_name, t))) o (name, owner)
    WHERE NOT pg_has_role(class.relowner, o.owner, 'USAGE');
    IF FOUND THEN
        RAISE EXCEPTION '% exists, and does not belong to the owner of target "%"', in_the_way, class.relname
            USING ERRCODE = 'insufficient_privilege', HINT = 'Drop or rename it, or change its owner.';
    END IF;

    -- What exists already keeps the privileges that it has been given.
    is_new := to_regclass(view_name) IS NULL;
    new_types := ARRAY(SELECT t FROM unnest(types) t WHERE to_regprocedure(format('%s(%s)', as_of_name, t)) IS NULL);

    EXECUTE format('CREATE OR REPLACE VIEW %s WITH (security_invoker) AS SELECT * FROM %s WHERE (%s) AND NOT (%s)',
                   view_name, target, form.is_open, form.is_marker);
    EXECUTE format('COMMENT ON VIEW %s IS %L', view_name, format('the current versions in %s', target));
    EXECUTE format('ALTER VIEW %s OWNER TO %s', view_name, class.relowner::regrole);

    FOREACH type IN ARRAY types LOOP
        instant := CASE
            -- As a subquery, the string is read once and not for every row.
            WHEN type = 'text' THEN format('(SELECT scd2.to_timestamptz($1, %L) AT TIME ZONE %L)',
                                           form.time_zone, scd2_engine.zone_name(form.time_zone))
            WHEN type = 'timestamptz' AND form.time_type <> 'timestamptz'::regtype
                THEN format('($1 AT TIME ZONE %L)', scd2_engine.zone_name(form.time_zone))
            ELSE '$1' END;
        -- The planner inlines only a plain SQL function that is not strict and has no SET clause.
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION %s(%s) RETURNS SETOF %s LANGUAGE sql STABLE PARALLEL %s AS %L',
            as_of_name, type, scd2_engine.qualified_name(target), CASE type WHEN 'text' THEN 'UNSAFE' ELSE 'SAFE' END,
            format('SELECT * FROM %s WHERE %s OPERATOR(pg_catalog.<=) %s AND (%s) AND NOT (%s)',
                   target, form.valid_from, instant, format(form.ends_after, instant), form.is_marker));
        EXECUTE format('COMMENT ON FUNCTION %s(%s) IS %L', as_of_name, type,
                       format('the versions in %s that are valid at an instant', target));
        EXECUTE format('ALTER FUNCTION %s(%s) OWNER TO %s', as_of_name, type, class.relowner::regrole);
    END LOOP;

    PERFORM scd2_engine.withhold_defaults(
        scd2_engine.closed_by('{pg_class}', ARRAY[target::oid]), CASE WHEN is_new THEN to_regclass(view_name) END,
        ARRAY(SELECT to_regprocedure(format('%s(%s)', as_of_name, t)) FROM unnest(new_types) t));
END $$;

COMMENT ON FUNCTION scd2.create_views IS 'creates the view <target>_current and the function <target>_as_of';
