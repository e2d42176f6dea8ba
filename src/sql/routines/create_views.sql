CREATE FUNCTION scd2.create_views(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    def        scd2.definitions;
    class      pg_class;
    valid_from text;
    valid_to   text;
    has_zone   boolean;
    open_from  text := 'infinity';
    instant    text := '$1';
    is_live    text := 'true';
    view_name  text;
    as_of_name text;
    in_the_way text;
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'target is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of a history table.';
    END IF;
    SELECT * INTO def FROM scd2.definitions d WHERE d.target = create_views.target;
    IF NOT FOUND THEN
        RAISE EXCEPTION '"%" has no definition', target
            USING ERRCODE = 'undefined_object', HINT = 'Call scd2.define first.';
    END IF;
    SELECT * INTO class FROM pg_class c WHERE c.oid = target;
    IF NOT pg_has_role(class.relowner, 'MEMBER') THEN
        RAISE EXCEPTION 'must be owner of target "%"', class.relname
            USING ERRCODE = 'insufficient_privilege',
                  HINT = format('Only a role that can SET ROLE to %s may change it.', class.relowner::regrole);
    END IF;
    IF octet_length(class.relname || '_current') > current_setting('max_identifier_length')::int THEN
        RAISE EXCEPTION 'the name "%_current" is too long', class.relname
            USING ERRCODE = 'name_too_long', HINT = 'Give the target a shorter name.';
    END IF;

    view_name := format('%s.%I', class.relnamespace::regnamespace, class.relname || '_current');
    as_of_name := format('%s.%I', class.relnamespace::regnamespace, class.relname || '_as_of');
    -- A superuser could replace a third role's object, and would then hand it to the target's owner.
    SELECT o.name INTO in_the_way
    FROM (SELECT view_name, c.relowner FROM pg_class c WHERE c.oid = to_regclass(view_name)
          UNION ALL
          SELECT as_of_name, p.proowner FROM pg_proc p
          WHERE p.oid = to_regprocedure(as_of_name || '(timestamptz)')) o (name, owner)
    WHERE NOT pg_has_role(class.relowner, o.owner, 'USAGE');
    IF FOUND THEN
        RAISE EXCEPTION '% exists, and does not belong to the owner of target "%"', in_the_way, class.relname
            USING ERRCODE = 'insufficient_privilege', HINT = 'Drop or rename it, or change its owner.';
    END IF;

    valid_from := quote_ident(def.column_names ->> 'valid_from');
    valid_to := quote_ident(def.column_names ->> 'valid_to');
    IF def.column_names ? 'is_deleted' THEN
        is_live := format('%I::boolean IS NOT TRUE', def.column_names ->> 'is_deleted');
    END IF;

    -- A domain, however deeply nested, has the output function of its base type.
    SELECT t.typoutput = 'timestamptz_out'::regproc INTO has_zone
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = target AND a.attname = def.column_names ->> 'valid_from';
    IF has_zone THEN
        open_from := coalesce(scd2.to_timestamptz(def.valid_to_current, def.time_zone)::text, open_from);
    ELSE
        open_from := coalesce(def.valid_to_current, open_from);
        instant := format('($1 AT TIME ZONE %L)', def.time_zone);
    END IF;

    EXECUTE format(
        'CREATE OR REPLACE VIEW %1$s WITH (security_invoker) AS
         SELECT * FROM %2$s WHERE (%3$s IS NULL OR %3$s >= %4$L) AND %5$s',
        view_name, target, valid_to, open_from, is_live);
    -- The planner inlines only a plain SQL function that is not strict and has no SET clause.
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION %s(timestamptz) RETURNS SETOF %s LANGUAGE sql STABLE PARALLEL SAFE AS %L',
        as_of_name, target,
        format('SELECT * FROM %1$s WHERE %2$s OPERATOR(pg_catalog.<=) %4$s'
               ' AND (%3$s IS NULL OR %3$s OPERATOR(pg_catalog.>) %4$s OR %3$s OPERATOR(pg_catalog.>=) %5$L) AND %6$s',
               target, valid_from, valid_to, instant, open_from, is_live));

    EXECUTE format('COMMENT ON VIEW %s IS %L', view_name, format('the current versions in %s', target));
    EXECUTE format('COMMENT ON FUNCTION %s(timestamptz) IS %L', as_of_name,
                   format('the versions in %s that are valid at an instant', target));
    EXECUTE format('ALTER VIEW %s OWNER TO %s', view_name, class.relowner::regrole);
    EXECUTE format('ALTER FUNCTION %s(timestamptz) OWNER TO %s', as_of_name, class.relowner::regrole);
END $$;

COMMENT ON FUNCTION scd2.create_views IS 'creates the view <target>_current and the function <target>_as_of';
