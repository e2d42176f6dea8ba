-- The condition for the current rows of a target, markers included. A period says in advance when it ends, so there it
-- is the row in force now. Elsewhere it is the open one.
CREATE FUNCTION scd2_engine.current_sql(target regclass) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN d.strategy <> 'periods' THEN form.is_open
                ELSE format('%s <= %s AND (%s)', form.valid_from, instant, format(form.ends_after, instant)) END
    FROM scd2.definitions d, scd2.stored_form(d.target) form,
         format(CASE form.time_type WHEN 'timestamptz'::regtype THEN 'now()' ELSE '(now() AT TIME ZONE %L)' END,
                scd2_engine.zone_name(form.time_zone)) instant
    WHERE d.target = current_sql.target
$$;
