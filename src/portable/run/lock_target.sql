-- Locks a target, and refuses one whose rows may not all be seen.
CREATE FUNCTION scd2_engine.lock_target(target regclass, writes boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    class record;
BEGIN
    SELECT relname, relkind INTO class FROM pg_class WHERE oid = target;
    IF class.relkind NOT IN ('r', 'p') THEN
        PERFORM scd2_engine.fail('wrong_object_type',
            format('target "%s" is %s', class.relname, CASE class.relkind WHEN 'v' THEN 'a view, not a table' ELSE 'not an ordinary table' END),
            'Drop it, or choose another name for the target.');
    ELSIF writes THEN
        EXECUTE format('LOCK TABLE %s IN ROW EXCLUSIVE MODE', target);
        -- It may have changed hands during the wait.
        PERFORM scd2_engine.require_owner(target);
    END IF;
    IF row_security_active(target) THEN
        PERFORM scd2_engine.fail('insufficient_privilege', format('row security on target "%s" applies to role "%s"', class.relname, current_user),
            'Work as the owner of a target with NO FORCE ROW LEVEL SECURITY.', 'Hidden versions would look absent.');
    END IF;
END $$;
