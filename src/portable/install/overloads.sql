-- A plain role cannot make a type that takes both a string and a date, so each routine with bounds
-- gets overloads for typed ones. They pass the value on in ISO 8601, and so lose nothing.
--
-- A parameter without a default cannot follow one that has it. So a typed value that is given by
-- name alone has an overload in which it has changed places with the first optional parameter. A
-- call by position never picks that one, since the three types match other overloads exactly.
DO $do$
DECLARE
    time_type text;
    routine   record;
    form      record;
    call      text;
BEGIN
    FOREACH time_type IN ARRAY '{date,timestamp,timestamptz}'::text[] LOOP
        EXECUTE format($$
            CREATE OR REPLACE FUNCTION scd2_engine.instant_from(%1$s) RETURNS scd2.typed_instant
                IMMUTABLE STRICT PARALLEL SAFE SET TimeZone = 'UTC'
                RETURN ROW(to_json($1) #>> '{}')::scd2.typed_instant;
            COMMENT ON FUNCTION scd2_engine.instant_from(%1$s) IS 'cast to scd2.typed_instant'$$, time_type);
        IF NOT EXISTS (SELECT FROM pg_cast
                       WHERE (castsource, casttarget) = (time_type::regtype, 'scd2.typed_instant'::regtype)) THEN
            EXECUTE format('CREATE CAST (%1$s AS scd2.typed_instant) '
                           'WITH FUNCTION scd2_engine.instant_from(%1$s) AS IMPLICIT',
                           time_type);
        END IF;
    END LOOP;

    FOR routine IN
        SELECT p.*, p.proargnames[:p.pronargs] AS names, p.pronargs - p.pronargdefaults AS required,
               ARRAY(SELECT p.proargnames[i] FROM generate_series(1, p.pronargs) i
                     WHERE p.proargtypes[i - 1] = 'scd2.instant'::regtype) AS bounds
        FROM pg_proc p
        WHERE p.pronamespace = 'scd2'::regnamespace AND p.proname NOT LIKE '% old' AND p.proname <> 'define'
          AND 'scd2.instant'::regtype = ANY (p.proargtypes)
    LOOP
        FOR form IN
            WITH forms (typed, type, moves) AS (
                SELECT '{range_start}'::text[], t, false FROM unnest('{date,timestamp,timestamptz}'::text[]) t
                UNION ALL
                SELECT t::text[], 'scd2.typed_instant', false
                FROM unnest(ARRAY['{range_end}', '{range_start,range_end}']) t
                UNION ALL
                SELECT ARRAY[b], 'scd2.typed_instant', array_position(routine.names, b) > routine.required
                FROM unnest(routine.bounds) b
                WHERE b <> 'range_start' AND (b <> 'range_end' OR array_position(routine.names, b) > routine.required)
            ), placed AS (
                SELECT f.*, i, name, name = ANY (typed) AS is_typed,
                       CASE WHEN NOT moves THEN i
                            WHEN name = ANY (typed) THEN routine.required + array_position(typed, name)
                            ELSE coalesce(array_position(routine.names, typed[i - routine.required]), i) END AS place,
                       -- Otherwise a call that names both bounds would match two overloads.
                       moves AND typed = '{range_end}' AND name = 'range_start' AS is_unused
                FROM forms f, unnest(routine.names) WITH ORDINALITY n (name, i) WHERE typed <@ routine.bounds
            ), declared AS (
                SELECT *, CASE WHEN is_unused THEN 'unused' ELSE name END AS label,
                       CASE WHEN is_typed THEN type WHEN is_unused THEN 'boolean'
                            ELSE routine.proargtypes[i - 1]::regtype::text END AS declared_type,
                       CASE WHEN place <= max(place) FILTER (WHERE is_typed) OVER (PARTITION BY typed, type, moves)
                                THEN NULL
                            WHEN is_unused THEN 'NULL'
                            ELSE pg_get_function_arg_default(routine.oid, i::int) END AS default_value
                FROM placed
            )
            SELECT string_agg(concat(quote_ident(label), ' ', declared_type, ' DEFAULT ' || default_value),
                              ', ' ORDER BY place) AS parameters,
                   string_agg(declared_type, ', ' ORDER BY place) AS types,
                   string_agg(format(CASE WHEN is_typed THEN '%I => ($%s::scd2.typed_instant).value::scd2.instant'
                                          ELSE '%I => $%s' END, name, place),
                              ', ' ORDER BY i) FILTER (WHERE NOT is_unused) AS arguments
            FROM declared GROUP BY typed, type, moves ORDER BY typed, type, moves
        LOOP
            call := format('scd2.%I(%s)', routine.proname, form.arguments);
            EXECUTE CASE routine.prokind
                WHEN 'p' THEN format('CREATE PROCEDURE scd2.%I(%s) LANGUAGE plpgsql AS %L',
                                     routine.proname, form.parameters,
                                     E'-- @plpgsql_check_options: extra_warnings = off\n'
                                     || format('BEGIN CALL %s; END', call))
                ELSE format('CREATE FUNCTION scd2.%I(%s) RETURNS %s LANGUAGE sql %s AS %L',
                            routine.proname, form.parameters, pg_get_function_result(routine.oid),
                            CASE routine.provolatile WHEN 'v' THEN 'VOLATILE' ELSE 'STABLE' END,
                            'SELECT * FROM ' || call) END;
            EXECUTE format('COMMENT ON ROUTINE scd2.%I(%s) IS ''the same, for a date, timestamp or timestamptz''',
                           routine.proname, form.types);
        END LOOP;
    END LOOP;
END $do$;
