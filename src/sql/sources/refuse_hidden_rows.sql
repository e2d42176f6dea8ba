-- Refuses a run that would take hidden rows for deleted. "hidden_in" comes from weigh_row_security. The result type
-- lets a statement call this in a condition.
CREATE FUNCTION scd2_engine.refuse_hidden_rows(target text, hidden_in text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE EXCEPTION 'row security may hide source rows, which target "%" would take for deleted', target
        USING ERRCODE = 'object_not_in_prerequisite_state',
              DETAIL = format('The row security on %s is new, has changed, or has not been confirmed.', hidden_in),
              HINT = 'Let the role read every row. If the policies are meant, pass force => true '
                     'to one merge without a range.';
END $$;
