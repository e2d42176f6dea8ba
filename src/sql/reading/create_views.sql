-- Creates or replaces the view <target>_current and the functions <target>_as_of and <target>_at, for the target's
-- owner.
CREATE FUNCTION scd2.create_views(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    types      regtype[];
    class      pg_class;
    view_name  text := scd2_engine.name_beside(target, '_current');
    as_of_name text := scd2_engine.name_beside(target, '_as_of');
    in_the_way text;
    is_new     boolean;
    new_types  regtype[];
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'target is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of a history table.';
    END IF;
    types := scd2_engine.as_of_types(target);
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

    EXECUTE format('CREATE OR REPLACE VIEW %s WITH (security_invoker) AS %s',
                   view_name, scd2_engine.current_view_sql(target, '*'));
    EXECUTE format('COMMENT ON VIEW %s IS %L', view_name, format('the current versions in %s', target));
    EXECUTE format('ALTER VIEW %s OWNER TO %s', view_name, class.relowner::regrole);
    PERFORM scd2_engine.create_as_of(target, t) FROM unnest(types) t;

    PERFORM scd2_engine.withhold_defaults(
        scd2_engine.closed_by('{pg_class}', ARRAY[target::oid]), CASE WHEN is_new THEN to_regclass(view_name) END,
        ARRAY(SELECT to_regprocedure(format('%s(%s)', as_of_name, t)) FROM unnest(new_types) t)
        || scd2_engine.create_at(target));
END $$;

COMMENT ON FUNCTION scd2.create_views IS 'creates <target>_current, <target>_as_of and <target>_at';
