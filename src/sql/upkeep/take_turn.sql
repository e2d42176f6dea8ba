-- Waits until a target is this transaction's to change, and reads its definition. The row is read after the wait, so
-- it shows the work of whoever had the turn before.
CREATE FUNCTION scd2_engine.take_turn(
    target regclass,
    OUT options jsonb, OUT source_columns text[], OUT roles jsonb
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.as_owner(target, NULL);
    SELECT t.options, ARRAY(SELECT jsonb_array_elements_text(t.state -> 'columns')),
           (t.options ->> 'column_names')::jsonb
    INTO options, source_columns, roles
    FROM scd2.targets t WHERE t.target = take_turn.target;
END $$;
