-- An updated_at that is one constant dates a whole load, as when a dbt snapshot is run for an old day.

-- Gives a bare quoted constant a type, where PostgreSQL would take it for text. dbt's times have no zone, unless the
-- constant names one.
CREATE FUNCTION scd2_engine.typed_constant(updated_at text, layout text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN updated_at !~ '^[[:space:]]*''[^'']*''[[:space:]]*$' THEN updated_at
                WHEN layout = 'dbt' AND updated_at !~* ':[0-9.]+ *[-+a-z]'
                    THEN btrim(updated_at, E' \t\n\r\f') || '::timestamp'
                ELSE btrim(updated_at, E' \t\n\r\f') || '::timestamptz' END
$$;

-- Whether an expression is a quoted constant, with its type before or after it.
CREATE FUNCTION scd2_engine.is_constant_time(expression text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT regexp_replace(expression, '[[:space:]()]', '', 'g')
           ~* format('^(cast)?%1$s?''[^'']*''((::|as)%1$s)*$', '(date|timestamp(tz|[0-9]?with(out)?timezone|[0-9])?)')
$$;

-- Whether a change of updated_at only gives the next load its time. Under "check" no stored time is compared, so a
-- constant can also take turns with any other. With first_valid_from, updated_at is also read from stored rows.
CREATE FUNCTION scd2_engine.redates_load(before jsonb, options jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT (CASE options ->> 'strategy' WHEN 'check' THEN was OR is_now ELSE was AND is_now END) IS TRUE
           AND NOT options ? 'first_valid_from'
    FROM scd2_engine.is_constant_time(before ->> 'updated_at') was,
         scd2_engine.is_constant_time(options ->> 'updated_at') is_now
$$;
