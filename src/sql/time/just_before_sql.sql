-- SQL for the last instant before a time on a target's clock. Arithmetic on a timestamptz is not immutable, and would
-- be done again for each row. In UTC the planner does it once.
CREATE FUNCTION scd2_engine.just_before_sql(value text, time_type regtype) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE time_type
                      WHEN 'timestamptz'::regtype
                      THEN $q$((%s AT TIME ZONE 'UTC' OPERATOR(pg_catalog.-) interval '1 us') AT TIME ZONE 'UTC')$q$
                      ELSE $q$(%s OPERATOR(pg_catalog.-) interval '1 us')$q$ END, value)
$$;
