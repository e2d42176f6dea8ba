-- The views that use a column, as a list, or NULL.
CREATE FUNCTION scd2_engine.views_on(target regclass, name text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT string_agg(DISTINCT r.ev_class::regclass::text, ', ')
            FROM pg_depend d JOIN pg_rewrite r ON (d.classid, d.objid) = (r.tableoid, r.oid)
            JOIN pg_attribute a ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
            WHERE a.attrelid = target AND a.attname = name);
END $$;
