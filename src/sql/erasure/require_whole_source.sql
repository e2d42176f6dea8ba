-- Refuses an erasure if row security may hide source rows from the target's owner. That holds for policies that were
-- settled too: a row comes back as soon as it, or a policy, changes.
CREATE FUNCTION scd2_engine.require_whole_source(target regclass, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    classes oid[];
    objects oid[];
    secured jsonb;
BEGIN
    SELECT array_agg(o.class), array_agg(o.object) INTO classes, objects
    FROM pg_class c, scd2_engine.source_objects(options, c.relowner) o WHERE c.oid = target;
    secured := scd2_engine.as_owner(
        target, format('SELECT scd2_engine.row_security_of(%L, %L)', classes, objects))::jsonb;
    IF secured <> '[]' THEN
        RAISE EXCEPTION 'cannot tell whether the source of target % still holds these keys', target
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = format('Row security may hide rows of %s.',
                                  (SELECT string_agg(DISTINCT s ->> 'table', ', ')
                                   FROM jsonb_array_elements(secured) s)),
                  HINT = 'Have a role that sees every row erase them in the source, and then pass force => true.';
    END IF;
END $$;
