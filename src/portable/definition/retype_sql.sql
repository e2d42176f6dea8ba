-- The clause of ALTER TABLE that widens a column, unless a view is in the way.
CREATE FUNCTION scd2_engine.retype_sql(job scd2_engine.job, name text, type regtype, typmod int, collation_id oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM scd2_engine.fail('dependent_objects_still_exist',
        format('cannot widen column "%s" of target "%s" to %s, because view %s uses it', name, job.name, format_type(type, typmod),
               string_agg(DISTINCT r.ev_class::regclass::text, ', ')), 'Drop the view, merge, and create it again.')
    FROM pg_depend d JOIN pg_rewrite r ON (d.classid, d.objid) = (r.tableoid, r.oid)
    JOIN pg_attribute a ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
    WHERE a.attrelid = job.target AND a.attname = name AND job.writes HAVING count(*) > 0;
    RETURN format('ALTER %I TYPE %s', name, scd2_engine.type_sql(type, typmod, collation_id));
END $$;
