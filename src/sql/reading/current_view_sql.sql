-- The query of <target>_current, for a select list.
CREATE FUNCTION scd2_engine.current_view_sql(target regclass, columns text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form record := scd2.stored_form(target);
BEGIN
    RETURN format('SELECT %s FROM %s WHERE (%s) AND NOT (%s)', columns, target, scd2_engine.current_sql(target),
                  form.is_marker);
END $$;
