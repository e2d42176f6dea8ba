-- Refuses to adopt rows that were chained by a longer key, since a run would end each where a stranger's begins.
-- Several open versions of a few keys are only damage, which scd2.repair mends.
CREATE FUNCTION scd2_engine.refuse_short_key(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form   record := scd2.stored_form(draft.target);
    shared bigint;
    alive  bigint;
BEGIN
    EXECUTE format('SELECT count(*) FILTER (WHERE versions > 1), count(*)
                    FROM (SELECT count(*) FROM %s WHERE %s GROUP BY %s) keys (versions)',
                   draft.target, form.is_open, scd2_engine.name_list(form.key))
    INTO shared, alive;
    IF shared > 10 AND shared * 2 > alive THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('most keys of target "%s" have several open versions', draft.name),
            'If key lacks a column, add it. If the table is damaged, pass force => true, and call scd2.repair.',
            format('By key (%s), %s of %s have, and a run would end all but one.',
                   draft.options ->> 'key', shared, alive));
    END IF;
END $$;
