-- The clause of ALTER TABLE that widens a column, unless a view is in the way.
CREATE FUNCTION scd2_engine.retype_sql(job scd2_engine.job, name text, type regtype, typmod int, collation_id oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM scd2_engine.fail('dependent_objects_still_exist',
        format('cannot widen column "%s" of target "%s" to %s, because view %s uses it', name, job.name, format_type(type, typmod),
               views), 'Drop the view, merge, and create it again.')
    FROM scd2_engine.views_on(job.target, name) views WHERE job.writes AND views IS NOT NULL;
    RETURN format('ALTER %I TYPE %s', name, scd2_engine.type_sql(type, typmod, collation_id));
END $$;
