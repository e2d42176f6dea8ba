-- The call of scd2.define, or of a routine with its arguments, with these options.
CREATE FUNCTION scd2_engine.define_call(routine text, target regclass, options jsonb) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT %s(%L%s)', routine, scd2_engine.qualified_name(target),
                  string_agg(format(E',\n    %I => %L', o.name, options ->> o.name), '' ORDER BY o.ordinality))
    FROM scd2_engine.options() WITH ORDINALITY o
    WHERE o.kind <> 'setting' AND options ->> o.name IS NOT NULL
$$;
