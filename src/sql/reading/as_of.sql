-- The types that <target>_as_of takes. With only the first, a value that has no zone would be read in the session's.
-- A bare string picks text.
CREATE FUNCTION scd2_engine.as_of_types(target regclass) RETURNS regtype[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN CASE (scd2.stored_form(target)).time_type WHEN 'timestamptz'::regtype THEN '{timestamptz}'
                ELSE '{timestamptz,timestamp,date,text}' END::regtype[];
END $$;

-- SQL for a function's argument on the target's clock. A value without a zone is a time in the definition's.
CREATE FUNCTION scd2_engine.argument_on_clock(target regclass, argument text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form     record := scd2.stored_form(target);
    to_local text := CASE WHEN form.time_type <> 'timestamptz'::regtype
                          THEN format(' AT TIME ZONE %L', scd2_engine.zone_name(form.time_zone)) END;
BEGIN
    RETURN CASE
        -- As a subquery, the string is read once and not for every row.
        WHEN type = 'text'::regtype
            THEN format('(SELECT scd2.to_timestamptz(%s, %L)%s)', argument, form.time_zone, to_local)
        WHEN type = 'timestamptz'::regtype THEN coalesce('(' || argument || to_local || ')', argument)
        WHEN to_local IS NOT NULL THEN argument
        ELSE format('(%s)', scd2_engine.timestamptz_sql(argument, type, form.time_zone)) END;
END $$;

-- The body of <target>_as_of, for one type of argument.
CREATE FUNCTION scd2_engine.as_of_sql(target regclass, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form    record := scd2.stored_form(target);
    instant text := scd2_engine.argument_on_clock(target, '$1', type);
BEGIN
    RETURN format('SELECT * FROM %s WHERE %s OPERATOR(pg_catalog.<=) %s AND (%s) AND NOT (%s)',
                  target, form.valid_from, instant, format(form.ends_after, instant), form.is_marker);
END $$;

-- Creates or replaces <target>_as_of for one type.
CREATE FUNCTION scd2_engine.create_as_of(target regclass, type regtype) RETURNS regprocedure
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    routine text := format('%s(%s)', scd2_engine.name_beside(target, '_as_of'), type);
BEGIN
    -- The planner inlines only a plain SQL function that is not strict and has no SET clause.
    EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS SETOF %s LANGUAGE sql STABLE PARALLEL %s AS %L',
                   routine, scd2_engine.qualified_name(target),
                   CASE type WHEN 'text'::regtype THEN 'UNSAFE' ELSE 'SAFE' END, scd2_engine.as_of_sql(target, type));
    EXECUTE format('COMMENT ON FUNCTION %s IS %L', routine,
                   format('the versions in %s that are valid at an instant', target));
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', routine,
                   (SELECT c.relowner::regrole FROM pg_class c WHERE c.oid = target));
    RETURN routine::regprocedure;
END $$;

-- Creates <target>_as_of for the types that it does not take yet.
CREATE FUNCTION scd2_engine.add_as_of(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.withhold_defaults(scd2_engine.closed_by('{pg_class}', ARRAY[target::oid]), NULL, ARRAY(
        SELECT scd2_engine.create_as_of(target, type) FROM unnest(scd2_engine.as_of_types(target)) type
        WHERE to_regprocedure(format('%s(%s)', scd2_engine.name_beside(target, '_as_of'), type)) IS NULL));
END $$;
