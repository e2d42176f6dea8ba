-- One step from an object towards the tables behind it, as far as PostgreSQL records what it uses. That is not the
-- case for a function whose body is a string.
CREATE FUNCTION scd2_engine.objects_used(user_class oid, user_object oid) RETURNS TABLE (class oid, object oid)
LANGUAGE plpgsql STABLE STRICT ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF user_class = 'pg_class'::regclass THEN
        RETURN QUERY
        SELECT d.refclassid, d.refobjid
        FROM pg_rewrite w JOIN pg_depend d ON (d.classid, d.objid) = (w.tableoid, w.oid)
        WHERE w.ev_class = user_object AND w.ev_type = '1' AND (d.refclassid, d.refobjid) <> (user_class, user_object)
        UNION
        -- The rows of a partition are its parent's too.
        SELECT user_class, i.inhparent FROM pg_inherits i WHERE i.inhrelid = user_object;
    ELSIF user_class = 'pg_proc'::regclass THEN
        RETURN QUERY SELECT d.refclassid, d.refobjid FROM pg_depend d
                     WHERE (d.classid, d.objid) = (user_class, user_object);
    ELSIF user_class = 'pg_type'::regclass THEN
        -- As in scd2.changes(NULL::target), and the result of <target>_as_of.
        RETURN QUERY SELECT 'pg_class'::regclass::oid, t.typrelid FROM pg_type t
                     WHERE t.oid = user_object AND t.typrelid <> 0;
    END IF;
END $$;
