-- FROM and WHERE for the rows of a target or a timeline that meet a condition, and are ever in force. dbt can leave
-- rows that end as they begin. The test for them is an equality, because the planner would take any other comparison
-- to drop most rows.
CREATE FUNCTION scd2_engine.versions_sql(target regclass, form scd2_engine.reading_form, condition text DEFAULT 'true')
RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format('FROM %s source WHERE %s AND NOT (%s) AND ((%s) OPERATOR(pg_catalog.=) %s) IS NOT TRUE',
                  scd2_engine.qualified_name(target), condition, form.is_marker, form.valid_to, form.valid_from);
END $$;
